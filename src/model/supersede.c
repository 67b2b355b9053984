#include "model/supersede.h"

#include "base/hash.h"
#include "base/map.h"

struct sweep {
    const struct rs_op *ops;
    struct rs_map furthest; /* an unfinished operation's key to the place of its best record */
};

static const int progress[RS_STATES] = {
    [RS_STATE_ENQUEUED] = 0, [RS_STATE_STARTED] = 1, [RS_STATE_ABORTED] = 2, [RS_STATE_DONE] = 3};

static bool has_key(const struct rs_op *op)
{
    return op->seq != RS_UNKNOWN || op->enqueue_ns != RS_NO_TIME;
}

/* A shared count gives the members of a batch one number, so their times must tell them apart. */
static struct rs_key key_of(const struct rs_op *op)
{
    bool needs_time = op->seq == RS_UNKNOWN || (op->flags & RS_FLAG_SEQ_SHARED);
    return (struct rs_key){(uint64_t)op->comm << 32 | rs_op_series(op),
                           needs_time ? rs_hash_mix(op->seq, op->enqueue_ns) : (uint64_t)op->seq};
}

static bool is_last_word(const struct rs_op *op, const void *context)
{
    const struct sweep *sweep = context;
    return op->state == RS_STATE_DONE || !has_key(op) || *rs_map_find(&sweep->furthest, key_of(op)) == op - sweep->ops;
}

void rs_rank_drop_superseded(struct rs_rank *rank)
{
    struct sweep sweep = {.ops = rank->ops.items};
    RS_VEC_FOR (op, &rank->ops) {
        if (op->state != RS_STATE_DONE && has_key(op)) {
            rs_map_put(&sweep.furthest, key_of(op), op - sweep.ops);
        }
    }
    if (sweep.furthest.count == 0) {
        return;
    }
    RS_VEC_FOR (op, &rank->ops) {
        int64_t *best = rs_map_find(&sweep.furthest, key_of(op));
        if (best != NULL && progress[op->state] >= progress[sweep.ops[*best].state]) {
            *best = op - sweep.ops;
        }
    }
    rs_rank_filter_ops(rank, is_last_word, &sweep);
    rs_map_free(&sweep.furthest);
}

static struct rs_key series_of(const struct rs_op *op)
{
    return (struct rs_key){op->comm, rs_op_series(op)};
}

static bool is_not_overtaken(const struct rs_op *op, const void *highest_finished)
{
    return rs_op_has_ended(op) || op->seq >= *rs_map_find(highest_finished, series_of(op));
}

void rs_rank_drop_overtaken(struct rs_rank *rank)
{
    struct rs_map highest_finished = {0};
    RS_VEC_FOR (op, &rank->ops) {
        if (!rs_op_has_ended(op)) {
            rs_map_put(&highest_finished, series_of(op), RS_UNKNOWN);
        }
    }
    if (highest_finished.count == 0) {
        return;
    }
    RS_VEC_FOR (op, &rank->ops) {
        int64_t *highest = rs_map_find(&highest_finished, series_of(op));
        if (highest != NULL && op->state == RS_STATE_DONE && op->end_ns != RS_NO_TIME) {
            *highest = RS_MAX(*highest, op->seq);
        }
    }
    rs_rank_filter_ops(rank, is_not_overtaken, &highest_finished);
    rs_map_free(&highest_finished);
}

static bool has_ended(const struct rs_op *op, const void *context RS_UNUSED)
{
    return rs_op_has_ended(op);
}

void rs_rank_drop_in_flight(struct rs_rank *rank)
{
    rs_rank_filter_ops(rank, has_ended, NULL);
}
