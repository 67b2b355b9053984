/* One rank's way through a window, and what it writes on the way. It writes nothing that another rank's pass does. */
#pragma once

#include "analyse/slow/reduce/window.h"

struct rs_pass {
    const struct rs_window *window;
    const struct rs_rank *rank;
    struct rs_rank_summary *state;
    struct rs_graph_rank *graph;
    struct rs_arrival *arrival; /* the next to be written */
    int32_t slot;
    bool latest_is_last_node; /* nothing was added to the graph since the only running operation started */
    bool has_gaps;            /* within this window */
    size_t compute;           /* the first of the rank's compute spans that may still matter */
    int64_t bin_end_ns;       /* on the rank's clock */
    float *own_cell;
    float received_bytes;
};

/* Stamps are not exact: an operation that seems to outlast some own time by less than this part of it ended first. */
#define RS_STAMP_SLACK_ONE_IN 64

void rs_pass_reserve_nodes(struct rs_pass *pass, size_t more);
void rs_pass_find_own_cell(struct rs_pass *pass, int64_t ns);
/* For the member with the shortest duration, which speaks for the instance. `link` is a place in `joined`. */
void rs_pass_describe_instance(const struct rs_pass *pass, size_t place, struct rs_op_instances joined, uint32_t link);

/* It is neither earlier than `ns` nor later than RS_MAX_TIME, whatever the stamps. */
static RS_INLINE int64_t rs_time_after(int64_t ns, double later_ns)
{
    return RS_MIN(ns + (int64_t)RS_MAX(0, RS_MIN(later_ns, (double)RS_MAX_TIME)), RS_MAX_TIME);
}

static RS_INLINE void rs_pass_add_node(struct rs_pass *pass, struct rs_node node)
{
    if (RS_UNLIKELY(pass->graph->nodes.count == pass->graph->nodes.capacity)) {
        rs_pass_reserve_nodes(pass, 1);
    }
    pass->graph->nodes.items[pass->graph->nodes.count++] = node;
    pass->latest_is_last_node = false;
}

/* Adds the own time before an operation to the bin in which that starts. */
static RS_INLINE void rs_pass_bin_own_time(struct rs_pass *pass, const struct rs_op *op, float own_ns)
{
    if (RS_UNLIKELY(op->start_ns >= pass->bin_end_ns)) {
        rs_pass_find_own_cell(pass, op->start_ns);
    }
    *pass->own_cell += own_ns;
}

/* The first operation of a track has to connect, so neither it nor the time before it says anything. */
static RS_INLINE bool rs_pass_connects(const struct rs_pass *pass, uint32_t instance)
{
    return RS_UNLIKELY(pass->window->traits[instance].is_first_use) && !pass->state->is_warm;
}

/* The longest of a rank's latest own times. */
static RS_INLINE float rs_recent_own_time(float recent_ns, float own_ns)
{
    const float decay = 0.97F;
    return RS_MAX(recent_ns * decay, own_ns);
}

/* How long it waited on its stream. The two times are from different clocks, so a start can seem to come first. */
static RS_INLINE int64_t rs_op_queued_time(const struct rs_op *op)
{
    return RS_MAX(op->start_ns - op->enqueue_ns, 0);
}

static RS_INLINE uint16_t rs_host_bound_flag(int64_t queued_ns, int64_t own_ns)
{
    return queued_ns < (int64_t)((uint64_t)own_ns / RS_STAMP_SLACK_ONE_IN) + (int64_t)RS_QUEUED_NS ? RS_NODE_HOST_BOUND
                                                                                                   : 0;
}
