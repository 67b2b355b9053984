#include "source/source.h"

#include "model/strings.h"

struct rs_origin *rs_origin_new(const char *path)
{
    struct rs_origin *origin = rs_alloc(1, sizeof *origin);
    origin->path = rs_intern(path);
    return origin;
}

struct rs_origin *rs_source_take_origin(struct rs_source *source, struct rs_origin *origin)
{
    origin->number = source->origins_seen++;
    return *RS_VEC_PUSH(&source->origins, origin);
}

struct rs_origin *rs_source_add_origin(struct rs_source *source, const char *path)
{
    return rs_source_take_origin(source, rs_origin_new(path));
}

static void add_piece(struct rs_origin *origin, struct rs_rank *rank)
{
    struct rs_piece *piece = rs_alloc(1, sizeof *piece);
    *piece = (struct rs_piece){origin, origin->pieces.count, rank, .span = RS_NO_SPAN, .wanted = RS_NO_SPAN};
    rank->source = rank->source != NULL ? rank->source : origin->format->reader->name;
    RS_VEC_PUSH(&origin->pieces, piece);
}

void rs_origin_update(struct rs_origin *origin)
{
    while (origin->pieces.count < origin->job.ranks.count) {
        add_piece(origin, origin->job.ranks.items[origin->pieces.count]);
    }
    RS_VEC_FOR (place, &origin->pieces) {
        struct rs_piece *piece = *place;
        piece->has_news = true;
        piece->op_count = piece->taken_ops + piece->rank->ops.count;
        rs_span_join(&piece->span, rs_rank_op_span(piece->rank));
        rs_span_cover(&piece->span, RS_MAX(piece->rank->alive_ns, piece->rank->exit_ns));
    }
}

void rs_origin_clear(struct rs_origin *origin)
{
    RS_VEC_FOR (piece, &origin->pieces) {
        rs_rank_free((*piece)->in_flight);
        rs_map_free(&(*piece)->taken_seqs);
        free(*piece);
    }
    RS_VEC_FREE(&origin->pieces);
    rs_job_free(&origin->job);
}

void rs_source_keep_strings(const struct rs_source *source)
{
    RS_VEC_FOR (origin, &source->origins) {
        rs_intern_keep((*origin)->path);
        rs_job_keep_strings(&(*origin)->job);
        RS_VEC_FOR (piece, &(*origin)->pieces) {
            rs_rank_keep_strings((*piece)->in_flight);
            rs_intern_keep((*piece)->trouble);
        }
    }
    rs_job_keep_strings(&source->notes);
    rs_intern_keep(source->failure);
    if (source->methods->keep_strings != NULL) {
        source->methods->keep_strings(source);
    }
}

void rs_source_close(struct rs_source *source)
{
    if (source == NULL) {
        return;
    }
    source->methods->close(source);
    RS_VEC_FOR (origin, &source->origins) {
        rs_origin_clear(*origin);
        free(*origin);
    }
    RS_VEC_FREE(&source->origins);
    rs_job_free(&source->notes);
    free(source);
}
