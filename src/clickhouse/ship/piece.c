#include "clickhouse/ship/piece.h"

#include "base/clock.h"
#include "clickhouse/record_row.h"
#include "format/rsc/detail.h"
#include "model/fingerprint.h"
#include "model/private.h"
#include "model/supersede.h"
#include "write/ndjson.h"

static const struct rs_op *first_finished(const struct rs_rank *rank)
{
    RS_VEC_FOR (op, &rank->ops) {
        if (op->state == RS_STATE_DONE) {
            return op;
        }
    }
    return NULL;
}

static bool names_its_process(const struct rs_ch_piece *piece)
{
    return piece->rsc != NULL && piece->rank->who.began_ns != RS_NO_TIME;
}

/* NULL where it has no such list. */
static struct rs_records *records_of(const struct rs_ch_piece *piece, const struct rs_kind *kind)
{
    if (kind->id == RS_KIND_gap) {
        return NULL;
    }
    return kind->owner == RS_OF_JOB ? piece->job_records : &piece->rank->records;
}

size_t rs_ch_piece_held(const struct rs_ch_piece *piece, size_t list)
{
    if (list == RS_CH_OPS) {
        return piece->rank->ops.count;
    }
    const struct rs_records *records = records_of(piece, &rs_kinds[list]);
    return records != NULL ? rs_records_count(records, &rs_kinds[list]) : 0;
}

void rs_ch_piece_drop_records(struct rs_ch_piece *piece)
{
    RS_FOR_KINDS (kind) {
        struct rs_records *records = records_of(piece, kind);
        if (records != NULL) {
            RS_VEC_FREE(&records->lists[kind->id]);
        }
    }
}

/* Stands for a file that has no rank. It leaves out the private fields, which --no-text removes. */
static uint64_t fingerprint_of_first_record(const struct rs_ch_piece *piece)
{
    RS_FOR_KINDS (kind) {
        if (rs_ch_piece_held(piece, kind->id) == 0) {
            continue;
        }
        const void *record = rs_records_at(records_of(piece, kind), kind, 0);
        uint64_t traits[] = {kind->id, 0};
        RS_FOR_FIELDS (field, kind) {
            if (field->type != RS_TYPE_PRIVATE) {
                traits[1] = rs_field_is_text(field) ? rs_fingerprint_text(rs_field_text(field, record))
                                                    : (uint64_t)rs_field_number(field, record);
                traits[0] = rs_fingerprint(traits, sizeof traits);
            }
        }
        return traits[0];
    }
    return 0;
}

bool rs_ch_piece_is_distinct(const struct rs_ch_piece *piece)
{
    return piece->id != 0 || names_its_process(piece) || first_finished(piece->rank) != NULL;
}

/* A process learns its rank as it goes, so in a .rsc file the name and the stream stand for that. */
void rs_ch_piece_identify(struct rs_ch_piece *piece, const char *job)
{
    const struct rs_rank *rank = piece->rank;
    const struct rs_op *op = names_its_process(piece) ? NULL : first_finished(rank);
    const uint64_t traits[] = {
        rs_fingerprint_text(job),
        piece->has_no_rank ? fingerprint_of_first_record(piece) : rs_fingerprint_text(rank->who.host),
        rank->who.pid,
        rank->who.began_ns,
        rank->segment,
        rank->local_rank,
        piece->rsc != NULL ? rs_fingerprint_text(basename(piece->path)) : (uint64_t)rank->who.rank,
        piece->rsc != NULL ? rs_rsc_export_begins(piece->rsc) : 0,
        op != NULL ? rs_fingerprint_text(rs_op_membership(rank, op)->id) : 0,
        op != NULL ? rs_op_membership(rank, op)->rank : 0,
        op != NULL ? op->seq : 0,
        op != NULL ? rs_op_time(op) : 0,
        op != NULL ? op->end_ns : 0,
    };
    piece->id = rs_fingerprint(traits, sizeof traits) | 1;
    piece->job = job;
    piece->span = RS_NO_SPAN;
}

static struct rs_identity identity_of(const struct rs_ch_piece *piece)
{
    struct rs_identity who = piece->rank->who;
    who.job = piece->job;
    return who;
}

static void put_fields(struct rs_ch_block *block, const struct rs_op_record *record)
{
    struct rs_field_value values[RS_FIELD_COUNT];
    rs_op_field_values(record, values);
    for (int i = 0; i < RS_FIELD_COUNT; i++) {
        switch (rs_op_fields[i].type) {
        case RS_FIELD_TYPE_INT:
            rs_ch_put_int(block, values[i].integer, values[i].known);
            break;
        case RS_FIELD_TYPE_DECIMAL:
            rs_ch_put_decimal(block, values[i].decimal, values[i].known);
            break;
        case RS_FIELD_TYPE_TEXT:
            rs_ch_put_text(block, values[i].text);
            break;
        }
    }
}

static void put_detail(struct rs_ch_block *block, const struct rs_rank *rank, const struct rs_op *op,
                       struct rs_out *scratch)
{
    scratch->length = 0;
    if (op->detail != 0) {
        struct rs_detail detail = rs_op_detail(rank, op);
        rs_rsc_put_detail(scratch, &detail, rs_ch_detail_base(op));
    }
    rs_ch_put_bytes(block, scratch);
}

static bool is_stored(const struct rs_ch_piece *piece, size_t list, const struct rs_map *stored, uint64_t ordinal)
{
    const struct rs_ch_position *position = &piece->positions[list];
    return ordinal < position->stored ||
           (ordinal < position->doubted && rs_map_find(stored, rs_ch_row_key(piece->id, ordinal)) != NULL);
}

static size_t put_ops(const struct rs_ch_piece *piece, const struct rs_map *stored, int64_t expires_ns,
                      struct rs_ch_block *ops)
{
    const struct rs_rank *rank = piece->rank;
    struct rs_identity who = identity_of(piece);
    size_t count = 0;
    struct rs_out scratch = {0};
    uint64_t next = piece->positions[RS_CH_OPS].next;
    RS_VEC_FOR (op, &rank->ops) {
        if (op->state != RS_STATE_DONE || is_stored(piece, RS_CH_OPS, stored, next++)) {
            continue;
        }
        int64_t ns = rs_op_is_dated(op) ? rs_op_time(op) : 0;
        rs_ch_begin_row(ops, ns, expires_ns);
        rs_ch_put_time(ops, ns);
        rs_ch_put_number(ops, piece->id);
        rs_ch_put_number(ops, next - 1);
        put_fields(ops, &(struct rs_op_record){&who, rs_op_membership(rank, op), op});
        rs_ch_put_text(ops, who.library);
        rs_ch_put_number(ops, op->flags);
        put_detail(ops, rank, op, &scratch);
        count++;
    }
    rs_out_free(&scratch);
    return count;
}

static size_t put_records(const struct rs_ch_piece *piece, const struct rs_kind *kind, const struct rs_map *stored,
                          int64_t expires_ns, struct rs_ch_block *block)
{
    size_t count = 0;
    for (size_t i = 0; i < rs_ch_piece_held(piece, kind->id); i++) {
        uint64_t ordinal = piece->positions[kind->id].next + i;
        if (is_stored(piece, kind->id, stored, ordinal)) {
            continue;
        }
        const void *record = rs_records_at(records_of(piece, kind), kind, i);
        int64_t ns = rs_record_time(kind, record);
        rs_ch_begin_row(block, ns != RS_NO_TIME ? ns : rs_record_end(kind, record), expires_ns);
        rs_ch_put_text(block, piece->job);
        rs_ch_put_number(block, piece->id);
        rs_ch_put_number(block, ordinal);
        if (kind->owner == RS_OF_RANK) {
            rs_ch_put_int_or_null(block, piece->rank->who.rank, RS_UNKNOWN);
            rs_ch_put_text(block, piece->rank->who.host);
        }
        rs_ch_put_record(block, kind, record);
        count++;
    }
    return count;
}

size_t rs_ch_piece_put_rows(const struct rs_ch_piece *piece, size_t list, const struct rs_map *stored,
                            int64_t retention_ns, struct rs_ch_block *block)
{
    int64_t expires_ns = rs_unix_ns() + retention_ns;
    return list == RS_CH_OPS ? put_ops(piece, stored, expires_ns, block)
                             : put_records(piece, &rs_kinds[list], stored, expires_ns, block);
}

static bool is_unfinished(const struct rs_op *op, const void *context RS_UNUSED)
{
    return op->state != RS_STATE_DONE;
}

void rs_ch_piece_move_on(struct rs_ch_piece *piece)
{
    struct rs_rank *rank = piece->rank;
    rs_span_join(&piece->span, rs_rank_op_span(rank));
    if (piece->rsc == NULL) {
        rs_rank_drop_superseded(rank);
    }
    size_t before = rank->ops.count;
    rs_rank_filter_ops(rank, is_unfinished, NULL);
    piece->positions[RS_CH_OPS].next += before - rank->ops.count;
    if (rank->ops.count == 0) {
        RS_VEC_FREE(&rank->ops);
    }
    RS_FOR_KINDS (kind) {
        size_t count = rs_ch_piece_held(piece, kind->id);
        piece->positions[kind->id].next += count;
        if (piece->has_no_rank && count > 0) {
            rs_span_cover(&piece->span, rs_record_end(kind, rs_records_at(piece->job_records, kind, count - 1)));
        }
    }
    rs_ch_piece_drop_records(piece);
}

/* The rank without its rows, as NDJSON. */
static void put_state(struct rs_out *out, const struct rs_ch_piece *piece)
{
    const struct rs_rank *read = piece->rank;
    struct rs_job job = {0};
    struct rs_rank *rank = rs_job_add_rank(&job);
    rs_rank_copy_ops(rank, read);
    rank->who = identity_of(piece);
    /* A file's heartbeats are read ahead of its operations, and must not vouch for a time that is still to be sent. */
    bool is_in_mid_file = piece->rsc != NULL && piece->file_bytes == 0;
    rank->alive_ns = is_in_mid_file ? RS_MIN(read->alive_ns, piece->span.last_ns) : read->alive_ns;
    rank->exit_ns = is_in_mid_file ? RS_NO_TIME : read->exit_ns;
    RS_VEC_FOR (gap, &read->gaps) {
        RS_VEC_PUSH(&rank->gaps, *gap);
    }
    /* In mid-file the list may name operations that have finished since. */
    if (piece->rsc != NULL && !is_in_mid_file && !piece->has_no_rank) {
        rs_rsc_add_in_flight(piece->rsc, piece->rsc_index, rank);
    }
    if (piece->drops_text) {
        rs_rank_drop_text(rank);
    }
    struct rs_job shown = piece->whole_job != NULL ? *piece->whole_job : job;
    shown.records = job.records;
    shown.ranks = job.ranks;
    shown.ranks.count = !piece->has_no_rank;
    rs_write_ndjson(out, &shown);
    rs_job_free(&job);
}

static bool is_behind_checkpoint(const struct rs_ch_piece *piece)
{
    for (size_t list = 0; list < RS_CH_LISTS; list++) {
        if (piece->positions[list].next < piece->positions[list].stored) {
            return true;
        }
    }
    const struct rs_ch_position *ops = &piece->positions[RS_CH_OPS];
    return ops->next == ops->stored && piece->file_bytes < piece->stored_bytes;
}

/* An outdated schema takes no records, and then no counts, so that they are sent once it has been updated. */
static void put_record_counts(const struct rs_ch_piece *piece, struct rs_ch_block *ranks)
{
    int64_t counts[RS_KIND_COUNT];
    RS_FOR_KINDS (kind) {
        counts[kind->id] = (int64_t)piece->positions[kind->id].next;
    }
    rs_ch_put_longs(ranks, counts, ranks->server->is_outdated ? 0 : RS_KIND_COUNT);
}

void rs_ch_piece_put_state(struct rs_ch_piece *piece, int64_t retention_ns, struct rs_ch_block *ranks)
{
    if (is_behind_checkpoint(piece)) {
        return;
    }
    const struct rs_rank *rank = piece->rank;
    struct rs_identity who = identity_of(piece);
    struct rs_span span = piece->span;
    rs_span_cover(&span, RS_MAX(rank->alive_ns, rank->exit_ns));
    piece->shipped_ns = RS_MAX(rs_unix_ns(), piece->shipped_ns + 1);
    rs_ch_begin_row(ranks, who.began_ns != RS_NO_TIME ? who.began_ns : span.first_ns, piece->shipped_ns + retention_ns);
    rs_ch_put_date(ranks, span.last_ns);
    rs_ch_put_number(ranks, piece->id);
    rs_ch_put_number(ranks, piece->shipped_ns);
    rs_ch_put_number(ranks, piece->positions[RS_CH_OPS].next);
    rs_ch_put_number(ranks, piece->file_bytes);
    rs_ch_put_int(ranks, rank->segment, piece->rsc != NULL);
    rs_ch_put_int(ranks, rank->local_rank, piece->rsc != NULL);
    rs_ch_put_int_or_null(ranks, span.first_ns, RS_NO_TIME);
    rs_ch_put_int_or_null(ranks, span.last_ns, RS_NO_TIME);
    rs_ch_put_int_or_null(ranks, piece->has_no_rank ? span.last_ns : rank->exit_ns, RS_NO_TIME);
#define PUT_NUMBER(member, key, unknown) rs_ch_put_int_or_null(ranks, who.member, unknown);
#define PUT_TEXT(member, key) rs_ch_put_text(ranks, who.member);
    RS_IDENTITY_NUMBERS(PUT_NUMBER)
    RS_IDENTITY_TEXTS(PUT_TEXT)
    struct rs_out records = {0};
    put_state(&records, piece);
    rs_ch_put_bytes(ranks, &records);
    rs_out_free(&records);
    put_record_counts(piece, ranks);
}
