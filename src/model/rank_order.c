/* A rank's operations in time: their order and their span. */
#include "model/rank.h"

/* Enough for the usual overlap: one operation that ran behind a few others. */
#define STACK_OPS 64

/* Merges the ordered halves [0, middle) and [middle, count). */
static void merge(struct rs_op *ops, size_t middle, size_t count)
{
    /* Only the overlap moves, which is short when the input is nearly in order. */
    size_t first = middle;
    while (first > 0 && middle < count && rs_op_time(&ops[first - 1]) > rs_op_time(&ops[middle])) {
        first--;
    }
    size_t left_count = middle - first;
    if (left_count == 0) {
        return;
    }
    struct rs_op room[STACK_OPS];
    struct rs_op *left = left_count <= STACK_OPS ? room : rs_realloc(NULL, left_count, sizeof *left);
    memcpy(left, &ops[first], left_count * sizeof *left);
    size_t right = middle;
    for (size_t taken = 0; taken < left_count; first++) {
        bool take_right = right < count && rs_op_time(&ops[right]) < rs_op_time(&left[taken]);
        ops[first] = take_right ? ops[right++] : left[taken++];
    }
    if (left != room) {
        free(left);
    }
}

static size_t count_ordered(const struct rs_op *ops, size_t count)
{
    size_t ordered = 0;
    for (int64_t latest_ns = RS_NO_TIME; ordered < count && rs_op_time(&ops[ordered]) >= latest_ns; ordered++) {
        rs_op_fetch_ahead(&ops[ordered]);
        latest_ns = rs_op_time(&ops[ordered]);
    }
    return ordered;
}

/* Merges the runs that are in order already, like with like, which reads each operation once to find them. */
static size_t sort_runs(struct rs_op *ops, size_t count, unsigned depth)
{
    size_t sorted = count_ordered(ops, count);
    for (unsigned level = 0; level < depth && sorted < count; level++) {
        size_t more = sort_runs(ops + sorted, count - sorted, level);
        merge(ops, sorted, sorted + more);
        sorted += more;
    }
    return sorted;
}

void rs_rank_sort_ops(struct rs_rank *rank)
{
    sort_runs(rank->ops.items, rank->ops.count, UINT32_MAX);
}

static void complete_size(const struct rs_rank *rank, struct rs_op *op)
{
    int32_t size = rs_op_membership(rank, op)->size;
    if (size > 0 && op->bytes >= 0) {
        op->bytes = op->bytes <= RS_MAX_BYTES / size ? op->bytes * size : RS_UNKNOWN;
        op->flags &= ~RS_FLAG_BYTES_PER_RANK;
    }
}

/* For a span that begins as UNCOVERED, which spares each operation the test for an empty one. */
#define UNCOVERED ((struct rs_span){INT64_MAX, RS_NO_TIME})

static inline void cover_op(struct rs_span *span, const struct rs_op *op)
{
    if (RS_LIKELY(rs_op_is_dated(op))) {
        span->first_ns = RS_MIN(span->first_ns, rs_op_time(op));
        span->last_ns = RS_MAX(span->last_ns, RS_MAX(rs_op_time(op), op->end_ns));
    }
}

static struct rs_span covered(struct rs_span span)
{
    return span.last_ns == RS_NO_TIME ? RS_NO_SPAN : span;
}

/* They are nearly always in order and complete, which one quick pass shows. */
int64_t rs_rank_seal_ops(struct rs_rank *rank)
{
    int64_t latest_ns = RS_NO_TIME;
    int64_t longest_ns = 0;
    bool is_ordered = true;
    for (size_t i = 0, count = rank->ops.count; i < count; i++) {
        struct rs_op *op = &rank->ops.items[i];
        int64_t ns = rs_op_time(op);
        if (RS_UNLIKELY(ns < latest_ns)) {
            is_ordered = false;
        }
        if (RS_UNLIKELY(op->flags & RS_FLAG_BYTES_PER_RANK)) {
            complete_size(rank, op);
        }
        if (RS_UNLIKELY(op->state != RS_STATE_DONE)) {
            longest_ns = RS_MAX_TIME;
        } else if (op->end_ns != RS_NO_TIME) {
            longest_ns = RS_MAX(longest_ns, op->end_ns - ns);
        }
        latest_ns = ns;
    }
    if (!is_ordered) {
        rs_rank_sort_ops(rank);
    }
    return RS_MIN(longest_ns, RS_MAX_TIME);
}

struct rs_span rs_rank_op_span(const struct rs_rank *rank)
{
    struct rs_span span = UNCOVERED;
    RS_VEC_FOR (op, &rank->ops) {
        cover_op(&span, op);
    }
    return covered(span);
}
