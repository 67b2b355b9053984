/*
 * Only gains are passed on: how much sooner than before each rank gets somewhere, and each instance is complete. So the
 * replay needs no common clock. Each rank runs until it must wait for another.
 */
#include "analyse/slow/replay.h"

#include <math.h>

struct runner {
    float gain_ns;
    float side_stream_gain_ns;
    float listened_cut_ns; /* before the broadcast that it listens to */
    float counted_ns;      /* the gain when it was last tapered */
    double tapered_ns;
    size_t node;
    int32_t next_waiter; /* 1 plus the slot of another that waits for the same instance, or 0 */
    bool listens;
    bool has_arrived; /* at its node, whose end it has yet to see */
};

struct instance_state {
    float gain_ns;
    int32_t missing;
    int32_t first_waiter; /* 1 plus a slot, or 0 */
};

/*
 * A broadcast's root may itself be idle until its listeners are done, by means that leave no record. So they can gain
 * as much as the last of them to be done does, whatever the root gains.
 */
struct listeners {
    float gain_ns; /* the least, with the time for which that listener was idle */
    float idle_ns; /* the least */
    bool any;
};

struct run {
    const struct rs_replay *replay;
    struct runner *runners;
    struct instance_state *instances;
    struct listeners *listeners; /* by instance */
    RS_VEC(int32_t) ready;
};

static void release(struct run *run, struct instance_state *instance)
{
    for (int32_t waiter = instance->first_waiter; waiter != 0; waiter = run->runners[waiter - 1].next_waiter) {
        RS_VEC_PUSH(&run->ready, waiter - 1);
    }
    instance->first_waiter = 0;
    instance->missing = 0;
}

static void listen(struct listeners *listeners, const struct runner *runner, const struct rs_node *node)
{
    float idle_ns = node->ns + node->slack_ns;
    struct listeners so_far = listeners->any ? *listeners : (struct listeners){INFINITY, INFINITY};
    *listeners =
        (struct listeners){fminf(so_far.gain_ns, runner->gain_ns + idle_ns), fminf(so_far.idle_ns, idle_ns), true};
}

static void arrive(struct run *run, struct runner *runner, const struct rs_node *node, float cut_ns)
{
    struct instance_state *instance = &run->instances[node->instance];
    if (RS_UNLIKELY(node->flags & RS_NODE_LISTENS)) {
        listen(&run->listeners[node->instance], runner, node);
        runner->listened_cut_ns = cut_ns;
        runner->listens = true;
    }
    runner->gain_ns += cut_ns;
    float gain_ns = node->flags & RS_NODE_SIDE_STREAM ? runner->side_stream_gain_ns : runner->gain_ns;
    /* What queues behind an operation moves with it, even if the rank's work between them does not. */
    if ((node->flags & RS_NODE_QUEUED) && runner->node > 0 && node[-1].flags == RS_NODE_AWAITS &&
        node[-1].call == node->call) {
        gain_ns = RS_MAX(gain_ns, run->instances[node[-1].instance].gain_ns);
    }
    instance->gain_ns = RS_MIN(instance->gain_ns, gain_ns + node->slack_ns);
    if (--instance->missing == 0) {
        release(run, instance);
    }
}

static void see_end(const struct run *run, struct runner *runner, const struct rs_node *node)
{
    const struct rs_replay *replay = run->replay;
    float gain_ns = run->instances[node->instance].gain_ns + replay->trial.savings[node->instance];
    if (!(node->flags & RS_NODE_ARRIVES)) {
        if (node->flags & RS_NODE_SIDE_STREAM) {
            runner->side_stream_gain_ns = gain_ns;
            return;
        }
        gain_ns = RS_MIN(gain_ns + node->slack_ns, runner->gain_ns + node->ns);
    }
    /* A root may itself be idle until the others are done, by means that leave no record, so it holds nobody back. */
    bool has_root =
        gain_ns < runner->gain_ns &&
        rs_kind_has_root(replay->summary->tracks.items[replay->graph->instances.items[node->instance].track].kind);
    if (runner->listens && run->listeners[node->instance].any) {
        const struct listeners *listeners = &run->listeners[node->instance];
        runner->listens = false;
        runner->gain_ns = fmaxf(gain_ns, listeners->gain_ns - listeners->idle_ns + runner->listened_cut_ns);
        return;
    }
    runner->gain_ns = has_root ? runner->gain_ns : gain_ns;
}

/* A gain is time that was spent before the node, so it has the weight of the middle of that time. */
static void taper_gain(const struct rs_replay *replay, struct runner *runner, const struct rs_node *node)
{
    float more_ns = runner->gain_ns - runner->counted_ns;
    int64_t ns = rs_node_time(replay->graph, node);
    if (ns != RS_NO_TIME) {
        runner->tapered_ns += more_ns * rs_taper_weight(replay->taper, (double)ns - fabsf(more_ns) / 2);
        runner->counted_ns = runner->gain_ns;
    }
}

static void run_rank(struct run *run, int32_t slot)
{
    const struct rs_graph_rank *rank = &run->replay->graph->ranks[slot];
    const float *cuts = &run->replay->trial.cuts[run->replay->first_node[slot]];
    struct runner *runner = &run->runners[slot];
    for (; runner->node < rank->nodes.count; runner->node++) {
        const struct rs_node *node = &rank->nodes.items[runner->node];
        if (!runner->has_arrived && (node->flags & RS_NODE_ARRIVES)) {
            arrive(run, runner, node, cuts[runner->node]);
        }
        /* Nothing shows that the last operation was waited for, but the job is not done before it is. */
        bool awaits = (node->flags & RS_NODE_AWAITS) || runner->node + 1 == rank->nodes.count;
        struct instance_state *instance = &run->instances[node->instance];
        runner->has_arrived = awaits && instance->missing > 0;
        if (runner->has_arrived) {
            runner->next_waiter = instance->first_waiter;
            instance->first_waiter = slot + 1;
            return;
        }
        if (awaits) {
            see_end(run, runner, node);
        }
        if (run->replay->taper.step_ns > 0 && runner->gain_ns != runner->counted_ns) {
            taper_gain(run->replay, runner, node);
        }
    }
}

static void run_to_the_end(struct run *run)
{
    const struct rs_graph *graph = run->replay->graph;
    for (size_t unfinished = 0; unfinished < run->replay->summary->slots;) {
        while (run->ready.count > 0) {
            run_rank(run, run->ready.items[--run->ready.count]);
        }
        size_t node = run->runners[unfinished].node;
        if (node == graph->ranks[unfinished].nodes.count) {
            unfinished++;
        } else {
            /* Wrongly matched operations can wait for each other in a circle. Those who have arrived go on. */
            struct instance_state *instance = &run->instances[graph->ranks[unfinished].nodes.items[node].instance];
            instance->gain_ns = fminf(instance->gain_ns, run->runners[unfinished].gain_ns);
            release(run, instance);
        }
    }
}

void rs_replay_run(struct rs_replay *replay)
{
    const struct rs_graph *graph = replay->graph;
    size_t slots = replay->summary->slots;
    struct run run = {replay, rs_alloc(slots, sizeof *run.runners),
                      rs_alloc(graph->instances.count, sizeof *run.instances),
                      rs_alloc(graph->instances.count, sizeof *run.listeners)};
    for (size_t instance = 0; instance < graph->instances.count; instance++) {
        run.instances[instance].gain_ns = INFINITY;
    }
    for (size_t slot = slots; slot-- > 0;) {
        RS_VEC_PUSH(&run.ready, (int32_t)slot);
        RS_VEC_FOR (node, &graph->ranks[slot].nodes) {
            if (node->flags & RS_NODE_ARRIVES) {
                run.instances[node->instance].missing++;
            }
        }
    }
    run_to_the_end(&run);
    for (size_t slot = 0; slot < slots; slot++) {
        replay->trial.gains[slot] = run.runners[slot].gain_ns;
        replay->trial.tapered_gains[slot] = run.runners[slot].tapered_ns;
    }
    free(run.runners);
    free(run.instances);
    free(run.listeners);
    RS_VEC_FREE(&run.ready);
}

static struct rs_what_if no_change(const struct rs_replay *replay)
{
    size_t slots = replay->summary->slots;
    return (struct rs_what_if){rs_alloc(replay->first_node[slots] + 1, sizeof(float)),
                               rs_alloc(replay->graph->instances.count + 1, sizeof(float)),
                               rs_alloc(slots, sizeof(double)), rs_alloc(slots, sizeof(double))};
}

void rs_replay_try(struct rs_replay *replay)
{
    size_t slots = replay->summary->slots;
    if (replay->first_node != NULL) {
        memcpy(replay->trial.cuts, replay->kept.cuts, replay->first_node[slots] * sizeof(float));
        memcpy(replay->trial.savings, replay->kept.savings, replay->graph->instances.count * sizeof(float));
        return;
    }
    replay->first_node = rs_alloc(slots + 1, sizeof *replay->first_node);
    for (size_t slot = 0; slot < slots; slot++) {
        replay->first_node[slot + 1] = replay->first_node[slot] + replay->graph->ranks[slot].nodes.count;
    }
    replay->kept = no_change(replay);
    replay->trial = no_change(replay);
}

void rs_replay_keep(struct rs_replay *replay)
{
    struct rs_what_if spare = replay->kept;
    replay->kept = replay->trial;
    replay->trial = spare;
}

static void free_what_if(struct rs_what_if *what_if)
{
    free(what_if->cuts);
    free(what_if->savings);
    free(what_if->gains);
    free(what_if->tapered_gains);
}

void rs_replay_free(struct rs_replay *replay)
{
    free_what_if(&replay->kept);
    free_what_if(&replay->trial);
    free(replay->first_node);
}
