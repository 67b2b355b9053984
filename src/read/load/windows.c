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
static void hold_late_ops(struct windows *windows, struct rs_cursor *cursor, int64_t cut_ns)
{
    struct rs_rank *rank = cursor->process->rank;
    size_t kept = 0;
    size_t published = 0;
    RS_VEC_FOR (op, &rank->ops) {
        if (op->state == RS_STATE_DONE && RS_MAX(op->end_ns, rs_op_time(op)) <= cut_ns) {
            rank->ops.items[kept++] = *op;
            continue;
        }
        if (published++ < EDGE_OPS) {
            publish_held(windows, rank, op);
        }
        rs_cursor_hold(cursor, op);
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
            rs_cursor_hold(cursor, op);
        } else {
            rank->ops.items[kept++] = *op;
        }
    }
    rank->ops.count = kept;
    return kept < count;
}

static void read_until(struct windows *windows, struct rs_cursor *cursor, int64_t until_ns)
{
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

static void fill_window(struct windows *windows, int64_t cut_ns)
{
    RS_VEC_FOR (cursor, &windows->cursors) {
        read_until(windows, cursor, cut_ns + cursor->offset_ns + 1);
        hold_late_ops(windows, cursor, cut_ns + cursor->offset_ns);
    }
    RS_VEC_FOR (cursor, &windows->cursors) {
        while (hold_parted_ops(windows, cursor)) {
        }
    }
    rs_map_free(&windows->first_held);
}

static void show_earlier_windows(struct windows *windows)
{
    struct rs_job *job = windows->job;
    RS_VEC_FOR (cut_ns, &windows->cuts) {
        fill_window(windows, *cut_ns);
        job->more_windows = true;
        rs_job_reseal_ops(job);
        if (job->op_count > 0) {
            windows->request->visit(windows->request->context, job);
            job->window++;
        }
        RS_VEC_FOR (cursor, &windows->cursors) {
            rs_cursor_begin_window(cursor);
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
        read_until(&windows, cursor, RS_NO_TIME);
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
