#include "read/load/cursor.h"

#include "read/load/file_notes.h"
#include "read/rsc.h"

static void take_news(struct rs_cursor *cursor, const struct rs_piece *piece, bool at_end)
{
    struct rs_rank *rank = cursor->process->rank;
    for (size_t i = 0; i < rs_rsc_rank_count(cursor->place); i++) {
        struct rs_rank *news = rs_rsc_rank(cursor->place, i);
        if (news->local_rank != piece->local_rank) {
            continue;
        }
        if (at_end) {
            rs_rsc_add_in_flight(cursor->place, i, rank);
            rank->alive_ns = RS_MAX(rank->alive_ns, news->alive_ns);
        }
        rs_records_take(&rank->records, &news->records);
    }
}

static bool read_piece(struct rs_cursor *cursor, int64_t until_ns, size_t enough, struct rs_job *job,
                       struct rs_error *error)
{
    const struct rs_piece *piece = cursor->process->pieces.items[cursor->piece];
    struct rs_file *file = piece->file;
    if (cursor->place == NULL) {
        cursor->place = rs_rsc_open(file->path, job->selection.has_since ? job->selection.since_ns : RS_NO_TIME);
        rs_rsc_divert(cursor->place, piece->local_rank, cursor->process->rank);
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

void rs_cursor_hold(struct rs_cursor *cursor, const struct rs_op *first, size_t count)
{
    if (cursor->held == NULL) {
        cursor->held = rs_rank_new();
    }
    rs_rank_copy_run(cursor->held, cursor->process->rank, first, count);
}

void rs_cursor_begin_window(struct rs_cursor *cursor)
{
    struct rs_rank *rank = cursor->process->rank;
    cursor->sealed_ops = 0;
    rank->earlier_ops += rank->ops.count;
    rs_rank_clear_ops(rank);
    if (cursor->held != NULL) {
        rs_rank_copy_run(rank, cursor->held, cursor->held->ops.items, cursor->held->ops.count);
        rs_rank_clear_ops(cursor->held);
    }
}

void rs_cursor_free(struct rs_cursor *cursor)
{
    rs_rsc_close(cursor->place);
    rs_rank_free(cursor->held);
}
