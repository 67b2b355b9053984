/*
 * Runs a graph again with other times. Each rank keeps its own clock, and a group passes on only how much sooner than
 * before it is complete, so the replay needs no common clock. Each rank runs until it must wait for another.
 */
#include "analyse/robust.h"
#include "analyse/slow/dag.h"

#include <math.h>

#define NODES_AHEAD 256
/* The ranks take turns, which is more streams than the processor follows by itself. */
#define NODES_FETCHED_AHEAD 12

struct runner {
    double now_ns;
    double arrived_ns; /* when it last started an operation */
    double aside_ns;   /* when the stream that runs aside was last known to be free */
    size_t node;
    int32_t next_waiter; /* 1 plus the slot of another that waits for the same group, or 0 */
    bool has_arrived;    /* at its node, which it has yet to see end */
};

struct gathering {
    double gain_ns;
    int32_t missing;
    int32_t first_waiter; /* 1 plus a slot, or 0 */
};

struct replay {
    const struct rs_dag *dag;
    const float *own;
    const float *savings;
    struct runner *runners;
    struct gathering *gatherings;
    int32_t *ready; /* a stack of slots */
    size_t ready_count;
};

static void release(struct replay *replay, struct gathering *gathering)
{
    for (int32_t waiter = gathering->first_waiter; waiter != 0; waiter = replay->runners[waiter - 1].next_waiter) {
        replay->ready[replay->ready_count++] = waiter - 1;
    }
    gathering->first_waiter = 0;
    gathering->missing = 0;
}

/* An operation that starts aside in a gap starts sooner by what is cut from that gap. */
static double launch_gain(const struct replay *replay, size_t place)
{
    const struct rs_dag *dag = replay->dag;
    size_t gap = place;
    while (replay->own[place] > 0 && gap + 1 < RS_MIN(dag->nodes.count, place + NODES_AHEAD) &&
           dag->nodes.items[gap].stride_ns == 0) {
        gap++;
    }
    return RS_MIN(dag->own.items[gap] - replay->own[gap], replay->own[place]);
}

static inline void arrive(struct replay *replay, struct runner *runner, const struct rs_node *node)
{
    double now_ns = runner->now_ns + replay->own[runner->node];
    if (node->aside) {
        now_ns = RS_MAX(now_ns - launch_gain(replay, runner->node), runner->aside_ns);
    } else {
        runner->now_ns = now_ns;
        runner->arrived_ns = node->arrives || node->stride_ns > 0 ? now_ns : runner->arrived_ns;
    }
    if (node->arrives) {
        struct gathering *gathering = &replay->gatherings[node->group];
        gathering->gain_ns = RS_MIN(gathering->gain_ns, node->ready_ns - now_ns);
        if (--gathering->missing == 0) {
            release(replay, gathering);
        }
    }
}

/* A node that awaits an operation aside has the work after that end in its tail, which shrinks with its own time. */
static double work_cut(const struct replay *replay, size_t place)
{
    const struct rs_dag *dag = replay->dag;
    const struct rs_node *node = &dag->nodes.items[place];
    double work_ns = node->tail_ns - dag->meetings.items[node->group].transfer_ns;
    return fmax(0, fmin(dag->own.items[place] - replay->own[place], work_ns));
}

static inline void see_end(const struct replay *replay, struct runner *runner, const struct rs_node *node)
{
    double tail = node->tail_ns;
    double ready = node->prompt ? runner->arrived_ns : -INFINITY;
    if (node->group != RS_NO_GROUP) {
        if (RS_UNLIKELY(!node->arrives && node->instance != RS_NO_NODE_INSTANCE)) {
            tail -= work_cut(replay, runner->node);
        }
        tail -= RS_MIN(replay->savings[node->group], tail);
        ready = RS_MAX(ready, node->ready_ns - replay->gatherings[node->group].gain_ns);
    }
    double *clock = node->aside ? &runner->aside_ns : &runner->now_ns;
    *clock = RS_MAX(*clock, ready + tail);
}

static void run(struct replay *replay, int32_t slot)
{
    struct runner *runner = &replay->runners[slot];
    for (size_t end = replay->dag->first_node[slot + 1]; runner->node < end; runner->node++) {
        const struct rs_node *node = &replay->dag->nodes.items[runner->node];
        if (!runner->has_arrived) {
            rs_fetch_ahead(node, NODES_FETCHED_AHEAD * sizeof *node);
            rs_fetch_ahead(&replay->own[runner->node], 2 * NODES_FETCHED_AHEAD * sizeof *replay->own);
            arrive(replay, runner, node);
        }
        runner->has_arrived = node->awaits && node->group != RS_NO_GROUP && replay->gatherings[node->group].missing > 0;
        if (runner->has_arrived) {
            runner->next_waiter = replay->gatherings[node->group].first_waiter;
            replay->gatherings[node->group].first_waiter = slot + 1;
            return;
        }
        if (node->awaits) {
            see_end(replay, runner, node);
        }
    }
}

static void run_to_the_end(struct replay *replay)
{
    const struct rs_dag *dag = replay->dag;
    for (size_t unfinished = 0; unfinished < dag->slots;) {
        while (replay->ready_count > 0) {
            run(replay, replay->ready[--replay->ready_count]);
        }
        size_t node = replay->runners[unfinished].node;
        if (node == dag->first_node[unfinished + 1]) {
            unfinished++;
        } else {
            /* Wrongly matched operations can wait for each other in a circle. Those who have arrived go on. */
            release(replay, &replay->gatherings[dag->nodes.items[node].group]);
        }
    }
}

static size_t list_gains(const struct replay *replay, const struct rs_role *role, double *gains)
{
    const struct rs_dag *dag = replay->dag;
    size_t count = 0;
    RS_VEC_FOR (slot, &role->slots) {
        if (dag->first_node[*slot + 1] > dag->first_node[*slot]) {
            gains[count++] = dag->ends_ns[*slot] - replay->runners[*slot].now_ns;
        }
    }
    return count;
}

/* That of the median rank. Roles that are not stages share nothing, and the one that gains most counts. */
static double overall_gain(const struct replay *replay)
{
    double *gains = rs_alloc(replay->dag->slots, sizeof *gains);
    size_t staged = 0;
    double most = -INFINITY;
    RS_VEC_FOR (role, &replay->dag->roles->list) {
        size_t count = list_gains(replay, role, gains + staged);
        most = role->is_stage ? most : fmax(most, rs_median(gains + staged, count));
        staged += role->is_stage ? count : 0;
    }
    most = staged > 0 ? fmax(most, rs_median(gains, staged)) : most;
    free(gains);
    return isfinite(most) ? most : 0;
}

double rs_dag_replay(const struct rs_dag *dag, const float *own, const float *savings)
{
    struct replay replay = {
        .dag = dag,
        .own = own,
        .savings = savings,
        .runners = rs_alloc(dag->slots, sizeof *replay.runners),
        .gatherings = rs_alloc(dag->meetings.count, sizeof *replay.gatherings),
        .ready = rs_alloc(dag->slots, sizeof *replay.ready),
    };
    for (size_t i = 0; i < dag->meetings.count; i++) {
        replay.gatherings[i] = (struct gathering){INFINITY, dag->meetings.items[i].arrivals};
    }
    for (size_t slot = dag->slots; slot-- > 0;) {
        replay.runners[slot].node = dag->first_node[slot];
        replay.ready[replay.ready_count++] = (int32_t)slot;
    }
    run_to_the_end(&replay);
    double gain = overall_gain(&replay);
    free(replay.runners);
    free(replay.gatherings);
    free(replay.ready);
    return gain;
}
