#include "assemble/windows.h"

#include "analyse/clocks.h"
#include "assemble/ties.h"
#include "base/parallel.h"

/* A window should be small enough for its memory to be reused often, and worth opening each rank's file for. */
#define USUAL_WINDOW_OPS ((size_t)1 << 20)
#define USUAL_LEAST_SHARE ((size_t)96)
#define LEAST_SHARE ((size_t)64)
/* A rank is read this far past a window, so that the last one has the steps before a hang. */
#define LEAST_OPS_AHEAD ((size_t)96)
#define SHARE_AHEAD 8
/* How far either side of a cut the operations are checked for having members on the other side. */
#define EDGE_OPS ((size_t)24)
#define OPS_FOR_CLOCKS ((size_t)256)
/* An operation is in the trace by this long after it has ended. */
#define REPORTING_DELAY RS_SECOND
/* A live rank that has fallen behind is waited for this long, or until the others' shares have doubled so often. */
#define LONGEST_WAIT (30 * RS_SECOND)
#define MOST_GROWTH_IN_WAITING 3
#define NEVER RS_MAX_TIME
/* Keeps a time plus an offset in range. */
#define MAX_OFFSET (RS_MAX_TIME / 4)

struct filling {
    struct rs_windows *windows;
    double total_ops;
};

/* A rank that does more has a greater share, so that all shares cover about the same time. */
static size_t share_of(const struct filling *filling, const struct rs_cursor *cursor)
{
    const struct rs_windows *windows = filling->windows;
    size_t ranks = windows->reader->cursors.count;
    size_t window_ops =
        windows->window_ops > 0 ? windows->window_ops : RS_MAX(USUAL_WINDOW_OPS, USUAL_LEAST_SHARE * ranks);
    double part = windows->reader->filling.is_live ? 1 / (double)ranks : (double)cursor->op_count / filling->total_ops;
    double share = RS_MAX((double)window_ops * part, (double)LEAST_SHARE) * (double)((size_t)1 << windows->growth);
    return (size_t)RS_MIN(share, (double)(SIZE_MAX / 4));
}

static void fill_one(void *context, size_t slot)
{
    const struct filling *filling = context;
    struct rs_run_reader *reader = filling->windows->reader;
    struct rs_cursor *cursor = &reader->cursors.items[slot];
    size_t share = share_of(filling, cursor);
    cursor->ahead = RS_MAX(LEAST_OPS_AHEAD, share / SHARE_AHEAD);
    rs_cursor_fill(cursor, share + cursor->ahead, &reader->filling);
    if (cursor->has_news) {
        rs_selection_cut(&reader->job.selection, cursor->rank);
        cursor->longest_ns = rs_rank_seal_ops(cursor->rank);
    }
}

bool rs_windows_fill(struct rs_windows *windows)
{
    rs_cursors *cursors = &windows->reader->cursors;
    struct filling filling = {windows, 1};
    RS_VEC_FOR (cursor, cursors) {
        filling.total_ops += (double)cursor->op_count;
    }
    rs_parallel_for(cursors->count, fill_one, &filling);
    bool has_more = false;
    windows->has_news = false;
    RS_VEC_FOR (cursor, cursors) {
        has_more |= cursor->has_more;
        windows->has_news |= cursor->has_news;
    }
    return has_more;
}

void rs_windows_set_clocks(struct rs_windows *windows, struct rs_job *job)
{
    rs_cursors *cursors = &windows->reader->cursors;
    size_t op_count = job->op_count;
    job->op_count = 0;
    for (size_t slot = 0; slot < cursors->count; slot++) {
        size_t *count = &job->ranks.items[slot]->ops.count;
        cursors->items[slot].held = *count - RS_MIN(*count, OPS_FOR_CLOCKS);
        *count -= cursors->items[slot].held;
        job->op_count += *count;
    }
    struct rs_match match;
    rs_match_build(&match, job);
    struct rs_clock *clocks = rs_clocks_fit(&match);
    for (size_t slot = 0; slot < cursors->count; slot++) {
        job->ranks.items[slot]->ops.count += cursors->items[slot].held;
        cursors->items[slot].offset_ns = RS_MAX(RS_MIN(clocks[slot].offset_ns, MAX_OFFSET), -MAX_OFFSET);
    }
    job->op_count = op_count;
    free(clocks);
    rs_match_free(&match);
}

/* RS_NO_TIME if there is no such operation, or it has no time. */
static int64_t time_before_last(const struct rs_rank *rank, size_t count)
{
    const struct rs_op *op = rank->ops.count > count ? &rank->ops.items[rank->ops.count - count - 1] : NULL;
    return op != NULL && rs_op_is_dated(op) ? rs_op_time(op) : RS_NO_TIME;
}

/* The time on the common clock up to which the rank's operations are all here, with some to spare. */
static int64_t horizon_of(const struct rs_windows *windows, const struct rs_cursor *cursor)
{
    const struct rs_rank *rank = cursor->rank;
    int64_t ns = RS_NO_TIME;
    if (cursor->has_more) {
        ns = time_before_last(rank, cursor->ahead);
    } else if (!windows->reader->filling.is_live || windows->is_final || rank->exit_ns != RS_NO_TIME) {
        return NEVER;
    } else if (rank->alive_ns != RS_NO_TIME) {
        ns = RS_MAX(time_before_last(rank, EDGE_OPS), rank->alive_ns - REPORTING_DELAY);
    } else {
        ns = time_before_last(rank, 0);
    }
    return ns == RS_NO_TIME ? ns : ns - cursor->offset_ns;
}

/* A rank that has no record yet is taken to have got as far as the start of the run. */
static int64_t find_cut(const struct rs_windows *windows)
{
    const struct rs_run_reader *reader = windows->reader;
    int64_t newest_ns = RS_NO_TIME;
    int64_t began_ns = NEVER;
    RS_VEC_FOR (cursor, &reader->cursors) {
        int64_t ns = horizon_of(windows, cursor);
        newest_ns = ns != NEVER ? RS_MAX(newest_ns, ns) : newest_ns;
        began_ns = RS_MIN(began_ns, cursor->process->span.first_ns);
    }
    bool waits = newest_ns != RS_NO_TIME && windows->growth < MOST_GROWTH_IN_WAITING;
    int64_t given_up_ns = waits ? RS_MAX(newest_ns, -RS_MAX_TIME) - LONGEST_WAIT : NEVER;
    bool lacks_ranks = reader->filling.is_live && !windows->is_final && reader->job.selection.range_count == 0 &&
                       reader->cursors.count < (size_t)reader->job.world_size;
    int64_t cut_ns = lacks_ranks && began_ns >= given_up_ns ? began_ns : NEVER;
    RS_VEC_FOR (cursor, &reader->cursors) {
        int64_t ns = horizon_of(windows, cursor);
        cut_ns = cursor->has_more || ns >= given_up_ns ? RS_MIN(cut_ns, ns) : cut_ns;
    }
    return cut_ns;
}

struct cutting {
    struct rs_run_reader *reader;
    int64_t cut_ns;
    struct rs_map first_held; /* a series to the lowest sequence number that any rank keeps for later */
};

typedef bool op_test(const struct cutting *cutting, const struct rs_cursor *cursor, const struct rs_op *op);

/* Moves those of the window's operations from `first` on that pass the test to the front of the held ones. */
static size_t hold(const struct cutting *cutting, struct rs_cursor *cursor, size_t first, op_test *test)
{
    struct rs_rank *rank = cursor->rank;
    RS_VEC(struct rs_op) moved = {0};
    size_t kept = first;
    for (size_t i = first; i < rank->ops.count; i++) {
        if (test(cutting, cursor, &rank->ops.items[i])) {
            RS_VEC_PUSH(&moved, rank->ops.items[i]);
        } else if (kept++ < i) {
            rank->ops.items[kept - 1] = rank->ops.items[i];
        }
    }
    size_t count = moved.count;
    rank->ops.count = kept;
    RS_VEC_APPEND(&rank->ops, moved.items, count);
    rank->ops.count = kept;
    cursor->held += count;
    RS_VEC_FREE(&moved);
    return count;
}

/* The first of the rank's operations that can have gone on past that time. */
static size_t first_running_after(const struct rs_cursor *cursor, int64_t ns)
{
    const struct rs_rank *rank = cursor->rank;
    size_t first = cursor->longest_ns == NEVER || ns <= -NEVER ? 0 : rank->ops.count;
    while (first > 0 && rs_op_time(&rank->ops.items[first - 1]) >= ns - cursor->longest_ns) {
        first--;
    }
    return first;
}

/* Members end together, so a cut by the time of ending parts few of them. The unfinished wait for the last window. */
static bool ends_later(const struct cutting *cutting, const struct rs_cursor *cursor, const struct rs_op *op)
{
    if (op->state != RS_STATE_DONE) {
        return !cutting->reader->filling.is_live || !rs_op_has_ended(op);
    }
    return op->end_ns > cutting->cut_ns + cursor->offset_ns && rs_op_is_dated(op);
}

__attribute__((flatten)) static void hold_later_ops(void *context, size_t slot)
{
    const struct cutting *cutting = context;
    struct rs_cursor *cursor = &cutting->reader->cursors.items[slot];
    struct rs_rank *rank = cursor->rank;
    for (cursor->held = 0; time_before_last(rank, 0) > cutting->cut_ns + cursor->offset_ns; cursor->held++) {
        rank->ops.count--;
    }
    hold(cutting, cursor, first_running_after(cursor, cutting->cut_ns + cursor->offset_ns), ends_later);
}

static bool has_held_member(const struct cutting *cutting, const struct rs_cursor *cursor, const struct rs_op *op)
{
    return rs_ties_reach(&cutting->first_held, cursor->rank, op);
}

static struct rs_span span_of_window(const struct rs_cursor *cursor)
{
    struct rs_rank last = *cursor->rank;
    if (last.ops.count == 0 || !rs_op_is_dated(&last.ops.items[0])) {
        return rs_rank_op_span(&last);
    }
    size_t first = first_running_after(cursor, time_before_last(&last, 0));
    last.ops.items += first;
    last.ops.count -= first;
    return (struct rs_span){rs_op_time(&cursor->rank->ops.items[0]), rs_rank_op_span(&last).last_ns};
}

static void hold_parted_ops(void *context, size_t slot)
{
    const struct cutting *cutting = context;
    struct rs_cursor *cursor = &cutting->reader->cursors.items[slot];
    const size_t *count = &cursor->rank->ops.count;
    while (hold(cutting, cursor, *count - RS_MIN(*count, EDGE_OPS), has_held_member) > 0) {
    }
    cursor->span = span_of_window(cursor);
}

static void drop_shown_ops(void *context, size_t slot)
{
    struct rs_cursor *cursor = &((rs_cursors *)context)->items[slot];
    size_t shown = cursor->rank->ops.count;
    cursor->rank->ops.count += cursor->held;
    rs_rank_drop_first_ops(cursor->rank, shown);
    rs_rank_sort_ops(cursor->rank);
}

static void cut_window(struct rs_run_reader *reader, int64_t cut_ns)
{
    struct cutting cutting = {reader, cut_ns};
    rs_parallel_for(reader->cursors.count, hold_later_ops, &cutting);
    RS_VEC_FOR (cursor, &reader->cursors) {
        const struct rs_rank *rank = cursor->rank;
        for (size_t i = 0; i < RS_MIN(cursor->held, EDGE_OPS); i++) {
            rs_ties_lower(&cutting.first_held, rank, &rank->ops.items[rank->ops.count + i]);
        }
    }
    rs_parallel_for(reader->cursors.count, hold_parted_ops, &cutting);
    rs_map_free(&cutting.first_held);
    struct rs_span span = RS_NO_SPAN;
    reader->job.op_count = 0;
    RS_VEC_FOR (cursor, &reader->cursors) {
        rs_span_join(&span, cursor->span);
        reader->job.op_count += cursor->rank->ops.count;
    }
    reader->job.first_ns = span.first_ns;
    reader->job.last_ns = span.last_ns;
}

void rs_windows_show(struct rs_windows *windows)
{
    struct rs_run_reader *reader = windows->reader;
    struct rs_job *job = &reader->job;
    int64_t cut_ns = find_cut(windows);
    job->op_count = 0;
    if (cut_ns != RS_NO_TIME) {
        cut_window(reader, cut_ns);
        if (job->op_count > 0) {
            job->more_windows = true;
            windows->visit(windows->context, job);
            job->more_windows = false;
            job->window++;
        }
        rs_parallel_for(reader->cursors.count, drop_shown_ops, &reader->cursors);
    }
    /* With nothing read and nothing shown, only larger shares lead on. */
    windows->growth += job->op_count == 0 && !windows->has_news;
}
