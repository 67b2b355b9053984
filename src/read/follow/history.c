#include "read/follow/history.h"

#include "base/map.h"
#include "model/supersede.h"

/* Kept whatever their age, so that a job with long steps still shows several. */
#define LEAST_OPS 500
/* Kept however many ranks there are. */
#define LOWEST_LIMIT 128
/* Steps and channels count against the limit too, this many to an operation. */
#define CHILDREN_PER_OP 2
#define MOST_GAPS 256
/* Past this, a communicator is kept only while it has operations in the window. */
#define MOST_IDLE_COMMS 64

static bool has_ended(const struct rs_op *op, const void *context RS_UNUSED)
{
    return op->state == RS_STATE_DONE || op->state == RS_STATE_ABORTED;
}

void rs_history_drop_in_flight(struct rs_rank *rank)
{
    rs_rank_filter_ops(rank, has_ended, NULL);
}

/* A gap that lasts comes in pieces. */
static void append_gap(struct rs_rank *rank, struct rs_gap gap)
{
    struct rs_gap *last = rank->gaps.count > 0 ? RS_VEC_LAST(&rank->gaps) : NULL;
    if (last == NULL || ((last->cause != gap.cause || last->to_ns != gap.from_ns) && rank->gaps.count < MOST_GAPS)) {
        RS_VEC_PUSH(&rank->gaps, gap);
        return;
    }
    last->to_ns = gap.to_ns;
    if (last->count < 0 || gap.count < 0 || __builtin_add_overflow(last->count, gap.count, &last->count)) {
        last->count = RS_UNKNOWN;
    }
}

static size_t weight_of(size_t ops, size_t children)
{
    return ops + children / CHILDREN_PER_OP;
}

size_t rs_history_weight(const struct rs_rank *rank)
{
    return weight_of(rank->ops.count, rank->children.count);
}

void rs_history_append(struct rs_rank *rank, const struct rs_rank *news)
{
    for (size_t i = 0; news->comms.count <= MOST_IDLE_COMMS && i < news->comms.count; i++) {
        rs_rank_join(rank, &news->comms.items[i].membership);
    }
    RS_VEC_FOR (op, &news->ops) {
        uint32_t comm = rs_rank_join(rank, rs_op_membership(news, op));
        rs_rank_copy_op(rank, news, op)->comm = comm;
    }
    RS_VEC_FOR (gap, &news->gaps) {
        append_gap(rank, *gap);
    }
    struct rs_records others = news->records;
    others.lists[RS_KIND_gap].count = 0;
    rs_records_append(&rank->records, &others);
    if (RS_MAX(news->alive_ns, news->exit_ns) >= RS_MAX(rank->alive_ns, rank->exit_ns)) {
        rank->alive_ns = RS_MAX(rank->alive_ns, news->alive_ns);
        rank->exit_ns = news->exit_ns;
    }
}

struct cut {
    const struct rs_op *first_kept;
    const struct rs_op *first_in_flight_kept;
    size_t too_old;
    struct rs_map finished; /* a series that has something in flight, to the highest number that finished in it */
};

static struct rs_key series_of(const struct rs_op *op)
{
    return (struct rs_key){op->comm, rs_op_series(op)};
}

/* A stream may drop the line that says an operation ended. A later one of its series ending says so too. */
static void find_overtaken(const struct rs_rank *rank, struct cut *cut)
{
    RS_VEC_FOR (op, &rank->ops) {
        if (!has_ended(op, NULL)) {
            rs_map_put(&cut->finished, series_of(op), RS_UNKNOWN);
        }
    }
    for (size_t i = 0; cut->finished.count > 0 && i < rank->ops.count; i++) {
        const struct rs_op *op = &rank->ops.items[i];
        int64_t *highest = rs_map_find(&cut->finished, series_of(op));
        if (highest != NULL && op->state == RS_STATE_DONE && op->end_ns != RS_NO_TIME) {
            *highest = RS_MAX(*highest, op->seq);
        }
    }
}

static bool is_kept(const struct rs_op *op, const void *context)
{
    const struct cut *cut = context;
    if (has_ended(op, NULL)) {
        return op >= cut->first_kept;
    }
    return op >= cut->first_in_flight_kept && op->seq >= *rs_map_find(&cut->finished, series_of(op));
}

static void place_cut(const struct rs_rank *rank, struct rs_history_limits limits, struct cut *cut)
{
    size_t most_ops = RS_MAX(limits.most_ops, LOWEST_LIMIT);
    size_t in_flight = 0;
    size_t ops = 0;
    size_t children = 0;
    int64_t last_ns = RS_NO_TIME;
    bool is_full = false;
    for (size_t i = rank->ops.count; i-- > 0;) {
        const struct rs_op *op = &rank->ops.items[i];
        if (!has_ended(op, NULL)) {
            cut->first_in_flight_kept = in_flight++ < most_ops ? op : cut->first_in_flight_kept;
            continue;
        }
        last_ns = RS_MAX(last_ns, rs_op_time(op));
        bool is_old = rs_op_time(op) == RS_NO_TIME || last_ns - rs_op_time(op) > limits.window_ns;
        is_full |= (is_old && ops >= LEAST_OPS) || weight_of(ops, children) >= most_ops;
        cut->first_kept = is_full ? cut->first_kept : op;
        cut->too_old += is_full;
        ops++;
        children += rs_op_detail(rank, op).child_count;
    }
}

static void drop_idle_comms(struct rs_rank *rank)
{
    uint32_t *places = rs_alloc(rank->comms.count, sizeof *places);
    RS_VEC_FOR (op, &rank->ops) {
        places[op->comm] = true;
    }
    size_t kept = 0;
    for (size_t i = 0; i < rank->comms.count; i++) {
        if (places[i]) {
            places[i] = (uint32_t)kept;
            rank->comms.items[kept++] = rank->comms.items[i];
        }
    }
    rank->comms.count = kept;
    rs_map_free(&rank->older_comms);
    RS_VEC_FOR (op, &rank->ops) {
        op->comm = places[op->comm];
    }
    free(places);
}

void rs_history_trim(struct rs_rank *rank, struct rs_history_limits limits)
{
    rs_rank_drop_superseded(rank);
    rs_rank_sort_ops(rank);
    struct cut cut = {0};
    find_overtaken(rank, &cut);
    place_cut(rank, limits, &cut);
    if (cut.first_kept != NULL && cut.first_kept != rank->ops.items) {
        rs_records_keep_between(&rank->records, rs_op_time(cut.first_kept), RS_NO_TIME);
    }
    rs_rank_filter_ops(rank, is_kept, &cut);
    rank->earlier_ops += cut.too_old;
    rs_map_free(&cut.finished);
    if (rank->comms.count > MOST_IDLE_COMMS) {
        drop_idle_comms(rank);
    }
}
