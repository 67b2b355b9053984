#include "model/supersede.h"

#include "base/hash.h"
#include "base/map.h"

struct search {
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
    const struct search *search = context;
    return op->state == RS_STATE_DONE || !has_key(op) ||
           *rs_map_find(&search->furthest, key_of(op)) == op - search->ops;
}

static void drop_earlier_states(struct rs_rank *rank)
{
    struct search search = {.ops = rank->ops.items};
    RS_VEC_FOR (op, &rank->ops) {
        if (op->state != RS_STATE_DONE && has_key(op)) {
            rs_map_put(&search.furthest, key_of(op), op - search.ops);
        }
    }
    if (search.furthest.count == 0) {
        return;
    }
    RS_VEC_FOR (op, &rank->ops) {
        int64_t *best = rs_map_find(&search.furthest, key_of(op));
        if (best != NULL && progress[op->state] >= progress[search.ops[*best].state]) {
            *best = op - search.ops;
        }
    }
    rs_rank_filter_ops(rank, is_last_word, &search);
    rs_map_free(&search.furthest);
}

/* NCCL tells a send's or a receive's peer and number, and what its group amounts to, only once it has connected. */
static bool is_connecting(const struct rs_op *op)
{
    bool lacks_peers = op->kind == RS_OP_SENDRECV ? op->detail == 0 : rs_kind_has_peer(op->kind) && op->peer < 0;
    return op->state == RS_STATE_ENQUEUED && op->seq == RS_UNKNOWN && op->enqueue_ns != RS_NO_TIME && lacks_peers;
}

static struct rs_key call_of(const struct rs_op *op)
{
    return (struct rs_key){op->comm, (uint64_t)op->enqueue_ns};
}

static bool has_not_connected(const struct rs_op *op, const void *connected)
{
    return !is_connecting(op) || !*rs_map_find(connected, call_of(op));
}

/* The record that such a call becomes has its communicator and its time of enqueuing. */
static void drop_connected(struct rs_rank *rank)
{
    struct rs_map connected = {0};
    RS_VEC_FOR (op, &rank->ops) {
        if (is_connecting(op)) {
            rs_map_put(&connected, call_of(op), false);
        }
    }
    if (connected.count == 0) {
        return;
    }
    RS_VEC_FOR (op, &rank->ops) {
        int64_t *is_connected = rs_map_find(&connected, call_of(op));
        if (is_connected != NULL && !is_connecting(op)) {
            *is_connected = true;
        }
    }
    rs_rank_filter_ops(rank, has_not_connected, &connected);
    rs_map_free(&connected);
}

void rs_rank_drop_superseded(struct rs_rank *rank)
{
    drop_earlier_states(rank);
    drop_connected(rank);
}

/* An operation's place in its series is its number or, failing that, when it was enqueued. */
static struct rs_key series_of(const struct rs_op *op, bool by_number)
{
    return (struct rs_key){op->comm, (uint64_t)rs_op_series(op) << 1 | by_number};
}

static bool is_not_overtaken(const struct rs_op *op, const void *furthest_finished)
{
    bool by_number = op->seq != RS_UNKNOWN;
    int64_t place = by_number ? op->seq : op->enqueue_ns;
    return rs_op_has_ended(op) || place == RS_NO_TIME ||
           place >= *rs_map_find(furthest_finished, series_of(op, by_number));
}

static void raise_if_listed(const struct rs_map *furthest_finished, struct rs_key series, int64_t place)
{
    int64_t *furthest = rs_map_find(furthest_finished, series);
    if (furthest != NULL) {
        *furthest = RS_MAX(*furthest, place);
    }
}

void rs_rank_drop_overtaken(struct rs_rank *rank)
{
    struct rs_map furthest_finished = {0};
    RS_VEC_FOR (op, &rank->ops) {
        if (!rs_op_has_ended(op)) {
            rs_map_put(&furthest_finished, series_of(op, op->seq != RS_UNKNOWN), INT64_MIN);
        }
    }
    if (furthest_finished.count == 0) {
        return;
    }
    RS_VEC_FOR (op, &rank->ops) {
        if (op->state == RS_STATE_DONE && op->end_ns != RS_NO_TIME && op->seq != RS_UNKNOWN) {
            raise_if_listed(&furthest_finished, series_of(op, true), op->seq);
            raise_if_listed(&furthest_finished, series_of(op, false), op->enqueue_ns);
        }
    }
    rs_rank_filter_ops(rank, is_not_overtaken, &furthest_finished);
    rs_map_free(&furthest_finished);
}

static bool has_ended(const struct rs_op *op, const void *context RS_UNUSED)
{
    return rs_op_has_ended(op);
}

void rs_rank_drop_in_flight(struct rs_rank *rank)
{
    rs_rank_filter_ops(rank, has_ended, NULL);
}
