#include "assemble/history.h"

#include "base/parallel.h"
#include "model/supersede.h"

/* Kept whatever their age, so that a job with long steps still shows several. */
#define LEAST_OPS 500
/* Steps and channels count against the limit too, this many to an operation. */
#define CHILDREN_PER_OP 2
/* Of what never ends, and of each kind of record, so that no input makes memory grow for ever. */
#define MOST_IN_FLIGHT 4096
#define MOST_RECORDS 16384

static size_t weight_of(size_t ops, size_t children)
{
    return ops + children / CHILDREN_PER_OP;
}

static void trim(struct rs_rank *history, struct rs_history_limits limits)
{
    rs_rank_sort_ops(history);
    size_t count = history->ops.count;
    size_t kept = 0;
    for (size_t children = 0; kept < count && weight_of(kept, children) < limits.most_ops; kept++) {
        const struct rs_op *op = &history->ops.items[count - 1 - kept];
        int64_t ns = rs_op_time(op);
        if (kept >= LEAST_OPS && (ns == RS_NO_TIME || rs_op_time(RS_VEC_LAST(&history->ops)) - ns > limits.window_ns)) {
            break;
        }
        children += rs_op_detail(history, op).child_count;
    }
    rs_rank_drop_first_ops(history, count - kept);
}

/* The history, without what was in flight when it was last shown. */
static struct rs_rank *ended_history(struct rs_cursor *cursor)
{
    if (cursor->history == NULL) {
        cursor->history = rs_rank_new();
    }
    if (cursor->shows_in_flight) {
        rs_rank_drop_in_flight(cursor->history);
        cursor->shows_in_flight = false;
    }
    return cursor->history;
}

void rs_history_add(struct rs_cursor *cursor, const struct rs_rank *news, struct rs_history_limits limits)
{
    struct rs_rank *history = ended_history(cursor);
    size_t skipped = news->ops.count - RS_MIN(news->ops.count, limits.most_ops);
    history->earlier_ops += skipped;
    RS_VEC_RESERVE(&history->ops, news->ops.count - skipped);
    for (size_t i = skipped; i < news->ops.count; i++) {
        if (rs_op_has_ended(&news->ops.items[i])) {
            rs_rank_copy_run(history, cursor->rank, &news->ops.items[i], 1);
        }
    }
    if (weight_of(history->ops.count, history->children.count) > 2 * limits.most_ops) {
        trim(history, limits);
    }
}

static bool is_ended_or_after(const struct rs_op *op, const void *first)
{
    return rs_op_has_ended(op) || op >= (const struct rs_op *)first;
}

static void show_in_flight(struct rs_cursor *cursor)
{
    struct rs_rank *rank = cursor->rank;
    struct rs_rank before = *rank;
    rs_cursor_add_in_flight(cursor);
    size_t first = rank->ops.count;
    for (size_t count = 0; first > 0 && count < MOST_IN_FLIGHT;) {
        count += !rs_op_has_ended(&rank->ops.items[--first]);
    }
    for (size_t i = first; i < rank->ops.count; i++) {
        if (i >= before.ops.count || !rs_op_has_ended(&rank->ops.items[i])) {
            rs_rank_copy_run(cursor->history, rank, &rank->ops.items[i], 1);
            cursor->shows_in_flight = true;
        }
    }
    rank->ops.count = before.ops.count;
    rank->details.count = before.details.count;
    rank->children.count = before.children.count;
    if (first > 0) {
        rs_rank_filter_ops(rank, is_ended_or_after, rank->ops.items + first);
    }
}

static void trim_records(struct rs_rank *rank, const struct rs_rank *history, int64_t window_ns)
{
    rs_records_drop_superseded(&rank->records);
    if (history->earlier_ops > 0 && history->ops.count > 0 && rs_op_is_dated(&history->ops.items[0])) {
        int64_t since_ns = rs_op_time(RS_VEC_LAST(&history->ops)) - window_ns;
        rs_records_keep_between(&rank->records, RS_MIN(since_ns, rs_op_time(&history->ops.items[0])), RS_NO_TIME);
    }
    RS_FOR_KINDS (kind) {
        rs_records_keep_last(&rank->records, kind, MOST_RECORDS);
    }
}

struct showing {
    rs_cursors *cursors;
    struct rs_history_limits limits;
};

static void show_rank(void *context, size_t slot)
{
    const struct showing *showing = context;
    struct rs_cursor *cursor = &showing->cursors->items[slot];
    struct rs_rank *history = ended_history(cursor);
    trim(history, showing->limits);
    trim_records(cursor->rank, history, showing->limits.window_ns);
    show_in_flight(cursor);
    struct rs_rank shown = *cursor->rank;
    shown.ops = history->ops;
    shown.details = history->details;
    shown.children = history->children;
    shown.earlier_ops = history->earlier_ops;
    *history = shown;
    rs_rank_seal_ops(history);
    cursor->span = rs_rank_op_span(history);
    rs_span_cover(&cursor->span, RS_MAX(history->alive_ns, history->exit_ns));
}

void rs_history_show(struct rs_run_reader *reader, struct rs_history_limits limits, struct rs_job *recent)
{
    rs_parallel_for(reader->cursors.count, show_rank, &(struct showing){&reader->cursors, limits});
    struct rs_job shown = reader->job;
    struct rs_span span = RS_NO_SPAN;
    shown.ranks = recent->ranks;
    shown.ranks.count = 0;
    shown.op_count = 0;
    RS_VEC_FOR (cursor, &reader->cursors) {
        RS_VEC_PUSH(&shown.ranks, cursor->history);
        shown.op_count += cursor->history->ops.count;
        rs_span_join(&span, cursor->span);
    }
    shown.first_ns = span.first_ns;
    shown.last_ns = span.last_ns;
    shown.window = 0;
    *recent = shown;
}

void rs_history_free_shown(struct rs_job *recent)
{
    RS_VEC_FREE(&recent->ranks);
}
