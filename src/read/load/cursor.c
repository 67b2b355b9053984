#include "read/load/cursor.h"

#include "read/load/file_notes.h"
#include "read/rsc.h"

static void move_gaps(struct rs_rank *into, struct rs_rank *from)
{
    RS_VEC_FOR (gap, &from->gaps) {
        RS_VEC_PUSH(&into->gaps, *gap);
    }
    from->gaps.count = 0;
}

/* The next file's reading reuses this memory while it is still in the cache. */
static void release_ops(struct rs_rsc_file *place)
{
    for (size_t i = 0; i < rs_rsc_rank_count(place); i++) {
        struct rs_rank *rank = rs_rsc_rank(place, i);
        RS_VEC_FREE(&rank->ops);
        RS_VEC_FREE(&rank->details);
        RS_VEC_FREE(&rank->children);
    }
}

static void take_news(struct rs_cursor *cursor, const struct rs_piece *piece, bool at_end)
{
    size_t index = (size_t)(piece - piece->file->pieces.items);
    if (index < rs_rsc_rank_count(cursor->place)) {
        struct rs_rank *rank = cursor->process->rank;
        struct rs_rank *news = rs_rsc_rank(cursor->place, index);
        if (at_end) {
            rs_rsc_add_in_flight(cursor->place, index, news);
            rank->alive_ns = RS_MAX(rank->alive_ns, news->alive_ns);
        }
        rs_rank_copy_ops(rank, news);
        move_gaps(rank, news);
    }
    release_ops(cursor->place);
}

static bool read_piece(struct rs_cursor *cursor, int64_t until_ns, size_t enough, struct rs_job *job,
                       struct rs_error *error)
{
    const struct rs_piece *piece = cursor->process->pieces.items[cursor->piece];
    struct rs_file *file = piece->file;
    if (cursor->place == NULL) {
        cursor->place = rs_rsc_open(file->path, job->selection.has_since ? job->selection.since_ns : RS_NO_TIME);
    }
    if (!rs_rsc_advance(cursor->place, until_ns, enough, &file->job, error)) {
        return false;
    }
    bool finished = !rs_rsc_has_more(cursor->place);
    if (finished) {
        rs_rsc_finish(cursor->place, &file->job);
    }
    take_news(cursor, piece, finished && cursor->piece + 1 == cursor->process->pieces.count);
    rs_file_pass_on_notes(file, job);
    return true;
}

/* The quota of a running job may remove a segment between the scan and the reading. */
static void lose_piece(struct rs_cursor *cursor, struct rs_job *job, const struct rs_error *cause)
{
    const struct rs_piece *piece = cursor->process->pieces.items[cursor->piece];
    struct rs_gap gap = {piece->span.first_ns, piece->span.last_ns, RS_UNKNOWN, RS_GAP_DAMAGE};
    RS_VEC_PUSH(&cursor->process->rank->gaps, gap);
    rs_job_note(&piece->file->job, RS_NOTE_DOUBT, "%s", cause->message);
    rs_file_pass_on_notes(piece->file, job);
}

void rs_cursor_read(struct rs_cursor *cursor, int64_t until_ns, size_t enough, struct rs_job *job)
{
    for (; cursor->piece < cursor->process->pieces.count; cursor->piece++) {
        struct rs_error error;
        if (!cursor->process->pieces.items[cursor->piece]->file->is_scanned) {
            continue;
        }
        if (!read_piece(cursor, until_ns, enough, job, &error)) {
            lose_piece(cursor, job, &error);
        } else if (rs_rsc_has_more(cursor->place)) {
            return;
        }
        rs_rsc_close(cursor->place);
        cursor->place = NULL;
    }
}

void rs_cursor_hold(struct rs_cursor *cursor, const struct rs_op *op)
{
    if (cursor->held == NULL) {
        cursor->held = rs_rank_new();
    }
    rs_rank_copy_op(cursor->held, cursor->process->rank, op);
}

void rs_cursor_begin_window(struct rs_cursor *cursor)
{
    struct rs_rank *rank = cursor->process->rank;
    rank->earlier_ops += rank->ops.count;
    rank->ops.count = 0;
    rank->details.count = 0;
    rank->children.count = 0;
    for (size_t i = 0; cursor->held != NULL && i < cursor->held->ops.count; i++) {
        rs_rank_copy_op(rank, cursor->held, &cursor->held->ops.items[i]);
    }
    rs_rank_free(cursor->held);
    cursor->held = NULL;
}

void rs_cursor_free(struct rs_cursor *cursor)
{
    rs_rsc_close(cursor->place);
    rs_rank_free(cursor->held);
}
