#include "clickhouse/ship/segments.h"

#include "base/clock.h"
#include "base/intern.h"
#include "source/file.h"
#include "source/files.h"

#include <libgen.h>

/* A parent may note the start of its child after the child has begun to record. */
#define START_SLACK_NS RS_SECOND

struct segment {
    struct rs_origin *origin;
    const char *folder;
    RS_VEC(struct rs_ch_piece *) pieces; /* one for each piece, or one for a file that has no rank */
    int64_t shipped_size;
    size_t notes_said;
    bool is_checked; /* against the server's checkpoints */
};

struct rs_ch_segments {
    struct rs_ch_shipper *shipper;
    struct rs_file_options options;
    struct rs_source *files;
    RS_VEC(struct segment) all; /* in the order of the origins */
    size_t earlier_strings;
};

struct rs_ch_segments *rs_ch_segments_open(char *const *paths, size_t count, struct rs_ch_shipper *shipper)
{
    struct rs_ch_segments *segments = rs_alloc(1, sizeof *segments);
    segments->shipper = shipper;
    segments->options = (struct rs_file_options){paths,           count,         .only = rs_format_named("rsc"),
                                                 .follows = true, .skims = true, .idle_ns = RS_USUAL_IDLE_NS};
    segments->files = rs_file_source(&segments->options);
    segments->earlier_strings = rs_intern_count();
    return segments;
}

static void free_pieces(struct segment *segment)
{
    RS_VEC_FOR (piece, &segment->pieces) {
        if ((*piece)->has_no_rank) {
            rs_rank_free((*piece)->rank);
        }
        free(*piece);
    }
    RS_VEC_FREE(&segment->pieces);
}

void rs_ch_segments_close(struct rs_ch_segments *segments)
{
    RS_VEC_FOR (segment, &segments->all) {
        free_pieces(segment);
    }
    RS_VEC_FREE(&segments->all);
    rs_source_close(segments->files);
    free(segments);
}

static struct rs_open_file *file_of(const struct segment *segment)
{
    return segment->origin->state;
}

bool rs_ch_segments_are_any(const struct rs_ch_segments *segments)
{
    RS_VEC_FOR (segment, &segments->all) {
        if (file_of(segment)->rsc != NULL) {
            return true;
        }
    }
    return false;
}

size_t rs_ch_segments_passed_over(const struct rs_ch_segments *segments)
{
    size_t count = 0;
    RS_VEC_FOR (segment, &segments->all) {
        count += file_of(segment)->rsc == NULL && file_of(segment)->listed.size > 0;
    }
    return count;
}

static void keep_up_with_files(struct rs_ch_segments *segments)
{
    rs_origins *origins = &segments->files->origins;
    for (size_t i = segments->all.count; i < origins->count; i++) {
        char *path = rs_format("%s", origins->items[i]->path);
        RS_VEC_PUSH(&segments->all, (struct segment){origins->items[i], rs_intern(dirname(path))});
        free(path);
    }
    origins->count = 0;
    RS_VEC_FOR (segment, &segments->all) {
        if (segment->origin->is_closed) {
            free_pieces(segment);
            rs_origin_clear(segment->origin);
            free(segment->origin);
        } else {
            segments->all.items[origins->count] = *segment;
            origins->items[origins->count++] = segment->origin;
        }
    }
    segments->all.count = origins->count;
}

static void add_piece(struct segment *segment, struct rs_rank *rank, size_t index)
{
    struct rs_origin *origin = segment->origin;
    struct rs_ch_piece *piece = rs_alloc(1, sizeof *piece);
    *piece = (struct rs_ch_piece){
        rank != NULL ? rank : rs_rank_new(), origin->path, file_of(segment)->rsc, index, &origin->job,
        .has_no_rank = rank == NULL};
    piece->job_records = segment->pieces.count == 0 ? &origin->job.records : NULL;
    RS_VEC_PUSH(&segment->pieces, piece);
}

static void offer_pieces(struct segment *segment, bool is_at_end, struct rs_ch_shipper *shipper)
{
    const struct rs_origin *origin = segment->origin;
    bool began_without_rank = segment->pieces.count > 0 && segment->pieces.items[0]->has_no_rank;
    for (size_t i = segment->pieces.count - began_without_rank; i < origin->pieces.count; i++) {
        add_piece(segment, origin->pieces.items[i]->rank, i);
        /* The file source clears the origin of a copy, unless an id says that its pieces are in use. */
        origin->pieces.items[i]->process_id = 1;
    }
    RS_VEC_FOR (piece, &segment->pieces) {
        (*piece)->file_bytes = is_at_end ? file_of(segment)->read_size : 0;
        if (rs_ch_piece_is_distinct(*piece) || (*piece)->has_no_rank || (is_at_end && !shipper->options.follows)) {
            rs_ch_shipper_take(shipper, *piece, segment->folder);
        }
    }
}

/* How well the process of a piece fits the terminations in a file: 0 for not at all. */
static int fit_of(const struct rs_job *endings, const struct rs_ch_piece *piece)
{
    const struct rs_identity *who = &piece->rank->who;
    int fit = 0;
    RS_VEC_FOR (ended, &endings->terminations) {
        if (who->began_ns <= ended->end_ns && who->began_ns + START_SLACK_NS >= ended->start_ns) {
            fit = RS_MAX(fit, 1 + (ended->host == who->host) + (ended->host == who->host && ended->pid == who->pid));
        }
    }
    return fit;
}

/* A file with no rank names no job, so it takes that of the process beside it that fits best. NULL if none does. */
static const char *job_beside(const struct rs_ch_segments *segments, const struct segment *rankless)
{
    const char *job = NULL;
    int best_fit = 0;
    RS_VEC_FOR (segment, &segments->all) {
        for (size_t i = 0; segment->folder == rankless->folder && i < segment->pieces.count; i++) {
            const struct rs_ch_piece *piece = segment->pieces.items[i];
            int fit = piece->has_no_rank || piece->id == 0 ? 0 : fit_of(&rankless->origin->job, piece);
            job = fit > best_fit ? piece->job : job;
            best_fit = RS_MAX(fit, best_fit);
        }
    }
    return job;
}

static bool was_shipped_whole(const struct segment *segment, const struct rs_ch_server *server)
{
    RS_VEC_FOR (piece, &segment->pieces) {
        if ((*piece)->stored_bytes != (uint64_t)file_of(segment)->listed.size ||
            !((*piece)->has_every_kind || server->is_outdated)) {
            return false;
        }
    }
    return segment->pieces.count > 0;
}

/* Only the ends of new files have been read, so those that an earlier process shipped need not be read at all. */
static bool check_new_files(struct rs_ch_segments *segments, struct rs_error *error)
{
    RS_VEC_FOR (segment, &segments->all) {
        if (file_of(segment)->rsc != NULL && !segment->is_checked) {
            offer_pieces(segment, false, segments->shipper);
        }
    }
    bool answered = rs_ch_shipper_look_up(segments->shipper, error);
    RS_VEC_FOR (segment, &segments->all) {
        if (!segment->is_checked && segment->pieces.count > 0) {
            segment->is_checked = true;
            segment->shipped_size =
                was_shipped_whole(segment, &segments->shipper->server) ? file_of(segment)->listed.size : 0;
        }
    }
    return answered;
}

/* Of two copies of one file only the longer is shipped, since both would send the same rows. */
static void pass_over_copies(struct rs_ch_segments *segments)
{
    struct rs_map places = {0};
    RS_VEC_FOR (segment, &segments->all) {
        uint64_t id = segment->pieces.count > 0 ? segment->pieces.items[0]->id : 0;
        int64_t *place = rs_map_put(&places, (struct rs_key){.low = id}, segment - segments->all.items);
        struct segment *other = &segments->all.items[*place];
        if (id != 0 && other != segment) {
            struct segment *shorter = file_of(other)->listed.size < file_of(segment)->listed.size ? other : segment;
            *place = (shorter == segment ? other : segment) - segments->all.items;
            free_pieces(shorter);
            rs_file_ignore(file_of(shorter));
        }
    }
    rs_map_free(&places);
}

static void say_notes(struct segment *segment, const struct rs_ch_shipper *shipper)
{
    const struct rs_job *job = &segment->origin->job;
    for (; segment->notes_said < job->notes.count; segment->notes_said++) {
        shipper->options.warn(job->notes.items[segment->notes_said].text);
    }
}

/* Gives how many operations it has read, and sets `has_more`. */
static size_t read_some(const struct rs_ch_segments *segments, struct segment *segment, bool *has_more)
{
    size_t room = (size_t)segments->shipper->options.batch_rows - segments->shipper->held_ops;
    size_t count = 0;
    *has_more = false;
    RS_VEC_FOR (place, &segment->origin->pieces) {
        struct rs_piece *unread = *place;
        size_t before = unread->rank->ops.count;
        if (unread->has_unread && count < room) {
            segments->files->methods->read(unread, before + room - count, unread->rank);
        }
        if (unread->trouble != NULL) {
            segments->shipper->options.warn(unread->trouble);
            unread->trouble = NULL;
        }
        count += unread->rank->ops.count - before;
        *has_more |= unread->has_unread;
    }
    return count;
}

static bool ship_news(struct rs_ch_segments *segments, struct segment *segment, struct rs_error *error)
{
    struct rs_open_file *file = file_of(segment);
    struct rs_origin *origin = segment->origin;
    segment->shipped_size = file->listed.size;
    if (!file->is_selected && origin->pieces.count > 0) {
        rs_file_select(file, RS_NO_SPAN, &segments->options);
    }
    if (origin->pieces.count == 0 && segment->pieces.count == 0 && !rs_records_are_empty(&origin->job.records)) {
        add_piece(segment, NULL, 0);
        segment->pieces.items[0]->job = job_beside(segments, segment);
    }
    /* The next run reads the file from its start, so a last block that is only half written is not lost by this. */
    if (!segments->shipper->options.follows) {
        rs_rsc_finish(file->rsc, &origin->job);
    }
    say_notes(segment, segments->shipper);
    bool fine = true;
    for (bool has_more = true; fine && has_more;) {
        size_t count = read_some(segments, segment, &has_more);
        offer_pieces(segment, !has_more, segments->shipper);
        RS_VEC_FOR (piece, &segment->pieces) {
            RS_FOR_KINDS (kind) {
                count += rs_ch_piece_held(*piece, kind->id);
            }
        }
        fine = rs_ch_shipper_hold(segments->shipper, count, error);
    }
    return fine;
}

/* Said once more after a silence, a rank's state shows that it is the rank that has stopped, and not its shipping. */
static void confirm_silences(const struct segment *segment, struct rs_ch_shipper *shipper)
{
    RS_VEC_FOR (place, &segment->pieces) {
        struct rs_ch_piece *piece = *place;
        int64_t due_ns = piece->rank->alive_ns + RS_CH_SILENCE_NS;
        if (piece->file_bytes > 0 && piece->rank->exit_ns == RS_NO_TIME && piece->shipped_ns < due_ns &&
            due_ns < rs_unix_ns()) {
            rs_ch_shipper_take(shipper, piece, segment->folder);
        }
    }
}

void rs_ch_segments_sweep_strings(const struct rs_ch_segments *segments)
{
    if (!rs_intern_sweep_is_due()) {
        return;
    }
    rs_source_keep_strings(segments->files);
    RS_VEC_FOR (segment, &segments->all) {
        rs_intern_keep(segment->folder);
        RS_VEC_FOR (piece, &segment->pieces) {
            rs_intern_keep((*piece)->job);
        }
    }
    rs_intern_sweep(segments->earlier_strings);
}

bool rs_ch_ship_segments(struct rs_ch_segments *segments, struct rs_error *error)
{
    segments->files->methods->poll(segments->files, error);
    keep_up_with_files(segments);
    /* Files that lie beside no trace are shipped in another way, unless they are followed. */
    if (segments->shipper->options.follows || rs_ch_segments_are_any(segments)) {
        rs_ch_shipper_warn_of(segments->shipper, &segments->files->notes);
    }
    bool fine = check_new_files(segments, error);
    pass_over_copies(segments);
    RS_VEC_FOR (segment, &segments->all) {
        if (file_of(segment)->rsc != NULL && file_of(segment)->listed.size != segment->shipped_size) {
            fine = fine && ship_news(segments, segment, error);
        } else {
            confirm_silences(segment, segments->shipper);
        }
    }
    return fine && rs_ch_shipper_flush(segments->shipper, error);
}
