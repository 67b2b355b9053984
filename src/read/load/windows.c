#include "read/load/windows.h"

#include "read/load/plan.h"
#include "read/load/ties.h"

/* How far either side of a cut the operations are checked for having members on the other side. */
#define EDGE_OPS 24

struct windows {
    const struct rs_load_request *request;
    struct rs_job *job;
    rs_cursors cursors;
    rs_cuts cuts;             /* where each window but the last ends, on the common clock */
    struct rs_map first_held; /* a series to the lowest sequence number that any rank keeps for later */
    rs_ties ties;
    size_t filled;
    struct rs_span span; /* of the window being filled */
};

static void publish_held(struct windows *windows, const struct rs_rank *rank, const struct rs_op *op)
{
    rs_ties_of(rank, op, &windows->ties);
    RS_VEC_FOR (tie, &windows->ties) {
        int64_t *first = rs_map_put(&windows->first_held, tie->series, tie->seq);
        *first = RS_MIN(*first, tie->seq);
    }
}

/* Members end together, so a cut by the time of ending parts few of them. The unfinished wait for the last window. */
static inline bool is_late(const struct rs_op *op, int64_t cut_ns)
{
    return op->state != RS_STATE_DONE || op->end_ns > cut_ns || rs_op_time(op) > cut_ns;
}

static size_t run_length(const struct rs_op *first, const struct rs_op *end, int64_t cut_ns, bool late)
{
    const struct rs_op *op = first;
    while (op < end && is_late(op, cut_ns) == late) {
        op++;
    }
    return (size_t)(op - first);
}

static void hold_late_ops(struct windows *windows, struct rs_cursor *cursor, int64_t cut_ns)
{
    struct rs_rank *rank = cursor->process->rank;
    struct rs_op *ops = rank->ops.items;
    size_t count = rank->ops.count;
    size_t kept = count > 0 ? run_length(ops, ops + count, cut_ns, false) : 0;
    for (size_t at = kept; at < count;) {
        size_t late = run_length(ops + at, ops + count, cut_ns, true);
        for (size_t i = at; i < at + late && i - kept < EDGE_OPS; i++) {
            publish_held(windows, rank, &ops[i]);
        }
        rs_cursor_hold(cursor, ops + at, late);
        at += late;
        size_t timely = run_length(ops + at, ops + count, cut_ns, false);
        memmove(ops + kept, ops + at, timely * sizeof *ops);
        kept += timely;
        at += timely;
    }
    rank->ops.count = kept;
}

static bool has_held_member(struct windows *windows, const struct rs_rank *rank, const struct rs_op *op)
{
    rs_ties_of(rank, op, &windows->ties);
    RS_VEC_FOR (tie, &windows->ties) {
        const int64_t *first = rs_map_find(&windows->first_held, tie->series);
        if (first != NULL && tie->seq >= *first) {
            return true;
        }
    }
    return false;
}

/* Gives whether it held any, in which case the edge may lie further back. */
static bool hold_parted_ops(struct windows *windows, struct rs_cursor *cursor)
{
    struct rs_rank *rank = cursor->process->rank;
    size_t count = rank->ops.count;
    size_t kept = count - RS_MIN(count, EDGE_OPS);
    for (size_t i = kept; i < count; i++) {
        const struct rs_op *op = &rank->ops.items[i];
        if (has_held_member(windows, rank, op)) {
            rs_cursor_hold(cursor, op, 1);
            cursor->sealed_ops = RS_MIN(cursor->sealed_ops, kept);
        } else {
            rank->ops.items[kept++] = *op;
        }
    }
    rank->ops.count = kept;
    return kept < count;
}

static void read_window(struct windows *windows, struct rs_cursor *cursor, int64_t until_ns)
{
    if (windows->filled > 0) {
        rs_cursor_begin_window(cursor);
    }
    const struct rs_selection *selection = &windows->job->selection;
    if (selection->has_until && (until_ns == RS_NO_TIME || until_ns > selection->until_ns)) {
        until_ns = selection->until_ns + 1;
    }
    rs_cursor_read(cursor, until_ns, SIZE_MAX, windows->job);
    rs_selection_cut(selection, cursor->process->rank);
    if (windows->request->progress != NULL) {
        windows->request->progress->done++;
    }
}

static void seal_up_to(struct windows *windows, struct rs_cursor *cursor, size_t end)
{
    rs_span_join(&windows->span, rs_rank_seal_ops(cursor->process->rank, cursor->sealed_ops, end));
    cursor->sealed_ops = end;
}

/* Most of a rank is sealed while it is still in the cache. Its edge must wait for the other ranks. */
static void fill_window(struct windows *windows, int64_t cut_ns)
{
    struct rs_job *job = windows->job;
    windows->span = RS_NO_SPAN;
    RS_VEC_FOR (cursor, &windows->cursors) {
        read_window(windows, cursor, cut_ns + cursor->offset_ns + 1);
        hold_late_ops(windows, cursor, cut_ns + cursor->offset_ns);
        size_t count = cursor->process->rank->ops.count;
        seal_up_to(windows, cursor, count - RS_MIN(count, 2 * EDGE_OPS));
    }
    job->op_count = 0;
    RS_VEC_FOR (cursor, &windows->cursors) {
        while (hold_parted_ops(windows, cursor)) {
        }
        seal_up_to(windows, cursor, cursor->process->rank->ops.count);
        job->op_count += cursor->process->rank->ops.count;
    }
    job->first_ns = windows->span.first_ns;
    job->last_ns = windows->span.last_ns;
    rs_map_free(&windows->first_held);
    windows->filled++;
}

static void show_earlier_windows(struct windows *windows)
{
    struct rs_job *job = windows->job;
    RS_VEC_FOR (cut_ns, &windows->cuts) {
        fill_window(windows, *cut_ns);
        job->more_windows = true;
        if (job->op_count > 0) {
            windows->request->visit(windows->request->context, job);
            job->window++;
        }
    }
    job->more_windows = false;
}

void rs_read_windows(const rs_chosen_processes *processes, const struct rs_load_request *request, struct rs_job *job)
{
    struct windows windows = {.request = request, .job = job};
    RS_VEC_FOR (process, processes) {
        RS_VEC_PUSH(&windows.cursors, (struct rs_cursor){.process = *process});
    }
    if (request->visit != NULL) {
        rs_plan_windows(&windows.cursors, request->window_ops, job, &windows.cuts);
    }
    if (request->progress != NULL) {
        request->progress->done = 0;
        request->progress->total = (int64_t)((windows.cuts.count + 1) * windows.cursors.count);
    }
    show_earlier_windows(&windows);
    RS_VEC_FOR (cursor, &windows.cursors) {
        read_window(&windows, cursor, RS_NO_TIME);
        rs_cursor_free(cursor);
    }
    /* A growing file may have told of a new communicator, which only the first window is free to take in. */
    if (job->window == 0) {
        rs_job_seal(job);
    } else {
        rs_job_reseal_ops(job);
    }
    if (request->visit != NULL) {
        request->visit(request->context, job);
    }
    RS_VEC_FREE(&windows.ties);
    RS_VEC_FREE(&windows.cuts);
    RS_VEC_FREE(&windows.cursors);
}
