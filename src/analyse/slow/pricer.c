#include "analyse/slow/pricer.h"

#include <math.h>
#include <string.h>

/* Below this share of the time, what lies between a job's operations is launching them, and hides no work. */
#define LEAST_WORK_SHARE 0.1
#define QUEUED_ONE_IN 4

/* What the peers did at one instance. */
struct baseline {
    double own_ns; /* sums */
    double stride_ns;
    double unqueued_own_ns;
    uint32_t ranks;
    uint32_t unqueued;
};

void rs_pricer_open(struct rs_pricer *pricer, const struct rs_dag *dag, const struct rs_blocks *blocks)
{
    *pricer = (struct rs_pricer){.dag = dag, .blocks = blocks};
    pricer->block_of_instance = rs_alloc(dag->instance_ns.count, sizeof *pricer->block_of_instance);
    for (size_t i = 0; i < dag->instance_ns.count; i++) {
        pricer->block_of_instance[i] = (uint8_t)rs_block_at(blocks, dag->instance_ns.items[i]);
    }
}

void rs_pricer_close(struct rs_pricer *pricer)
{
    free(pricer->block_of_instance);
    free(pricer->kept.own);
    free(pricer->kept.savings);
    free(pricer->trial.own);
    free(pricer->trial.savings);
}

static float *copy_of(const float *values, size_t count, float *room)
{
    room = room != NULL ? room : rs_realloc(NULL, count + 1, sizeof *room);
    return values != NULL ? memcpy(room, values, count * sizeof *room) : memset(room, 0, count * sizeof *room);
}

static void begin_trial(struct rs_pricer *pricer)
{
    const struct rs_dag *dag = pricer->dag;
    if (!pricer->trying) {
        const float *own = pricer->kept.own != NULL ? pricer->kept.own : dag->own.items;
        pricer->trial.own = copy_of(own, dag->nodes.count, pricer->trial.own);
        pricer->trial.savings = copy_of(pricer->kept.savings, dag->meetings.count, pricer->trial.savings);
        pricer->trying = true;
    }
    if (!pricer->calibrated) {
        pricer->kept.gain_ns = dag->had_unseen_waits ? rs_dag_replay(dag, dag->own.items, pricer->trial.savings) : 0;
        pricer->calibrated = true;
    }
}

static bool is_flagged(const struct rs_pricer *pricer, const bool *cells, size_t slot, const struct rs_node *node)
{
    return cells != NULL && cells[slot * pricer->blocks->count + pricer->block_of_instance[node->instance]];
}

static struct baseline *measure_baselines(const struct rs_pricer *pricer, const bool *left_out)
{
    const struct rs_dag *dag = pricer->dag;
    struct baseline *baselines = rs_alloc(dag->instance_ns.count, sizeof *baselines);
    for (size_t slot = 0; slot < dag->slots; slot++) {
        for (size_t i = dag->first_node[slot]; i < dag->first_node[slot + 1]; i++) {
            const struct rs_node *node = &dag->nodes.items[i];
            if (node->instance == RS_NO_NODE_INSTANCE || is_flagged(pricer, left_out, slot, node)) {
                continue;
            }
            struct baseline *baseline = &baselines[node->instance];
            baseline->own_ns += pricer->trial.own[i];
            baseline->stride_ns += node->stride_ns;
            baseline->ranks++;
            baseline->unqueued_own_ns += node->queued ? 0 : pricer->trial.own[i];
            baseline->unqueued += !node->queued;
        }
    }
    return baselines;
}

/* NULL unless the node is flagged and has peers that are not. */
static const struct baseline *baseline_for(const struct rs_pricer *pricer, const struct baseline *baselines,
                                           const bool *cells, size_t slot, const struct rs_node *node)
{
    bool wanted = node->instance != RS_NO_NODE_INSTANCE && is_flagged(pricer, cells, slot, node);
    return wanted && baselines[node->instance].ranks > 0 ? &baselines[node->instance] : NULL;
}

/* Where many peers were queued behind their previous operation, their work went on unseen while they waited. */
static bool hides_work(const struct baseline *baseline)
{
    return (baseline->ranks - baseline->unqueued) * QUEUED_ONE_IN > baseline->ranks;
}

static double usual_own(const struct baseline *baseline)
{
    return baseline->unqueued_own_ns / baseline->unqueued;
}

/* Where work is hidden, a rank is surely slower only by as much as it fell further behind. */
static double ground_lost(const struct baseline *baseline, const struct rs_node *node, double own)
{
    return fmax(0, fmin(node->stride_ns - baseline->stride_ns / baseline->ranks, own));
}

/* One flagged rank against its peers. */
struct standing {
    double share;      /* of its own time that is excess, where its peers' can be seen; 1 if they do no work */
    double certain_ns; /* the least that its excess can be */
};

static struct standing stand(const struct rs_pricer *pricer, const struct baseline *baselines, const bool *cells,
                             size_t slot)
{
    const struct rs_dag *dag = pricer->dag;
    double seen = 0;
    double usual = 0;
    double elapsed = 0;
    double ground = 0;
    double apparent = 0;
    for (size_t i = dag->first_node[slot]; i < dag->first_node[slot + 1]; i++) {
        const struct rs_node *node = &dag->nodes.items[i];
        const struct baseline *baseline = baseline_for(pricer, baselines, cells, slot, node);
        if (baseline == NULL) {
            continue;
        }
        double own = pricer->trial.own[i];
        elapsed += node->stride_ns;
        apparent += own - baseline->own_ns / baseline->ranks;
        if (hides_work(baseline)) {
            ground += ground_lost(baseline, node, own);
        } else if (!node->queued) {
            seen += own;
            usual += usual_own(baseline);
        }
    }
    if (seen <= 0 || usual < LEAST_WORK_SHARE * elapsed) {
        return (struct standing){1, apparent};
    }
    return (struct standing){1 - usual / seen, seen - usual + ground};
}

/* Whether a node, after a run of queued ones, is the next overlapped operation of its lane, and on time. */
static bool has_caught_up(const struct rs_dag *dag, const struct rs_node *node, const struct rs_node *last_late)
{
    return last_late != NULL && node[-1].queued && node->instance - last_late->instance == node - last_late &&
           dag->conducts.items[node->instance] == RS_CONDUCT_WORK_ON && node->stride_ns < last_late->stride_ns;
}

/*
 * Where its peers' work is hidden, the rank is taken to be as much slower as it is elsewhere. If it then catches
 * up, only its launches were late, and its work was not.
 */
static void level_rank(struct rs_pricer *pricer, const struct baseline *baselines, const bool *cells, size_t slot)
{
    const struct rs_dag *dag = pricer->dag;
    double share = stand(pricer, baselines, cells, slot).share;
    double lag = 0;
    const struct rs_node *last_late = NULL;
    for (size_t i = dag->first_node[slot]; i < dag->first_node[slot + 1]; i++) {
        const struct rs_node *node = &dag->nodes.items[i];
        const struct baseline *baseline = baseline_for(pricer, baselines, cells, slot, node);
        float *own = &pricer->trial.own[i];
        if (baseline == NULL || node->queued) {
            continue;
        }
        float before = *own;
        if (hides_work(baseline)) {
            *own = (float)fmax(*own - fmax(ground_lost(baseline, node, *own), share * node->stride_ns), 0);
            lag += before - *own;
            last_late = node;
        } else {
            *own = (float)(usual_own(baseline) + (has_caught_up(dag, node, last_late) ? fmax(lag, 0) : 0));
            lag = before - usual_own(baseline);
            last_late = NULL;
        }
    }
}

static bool has_flags(const struct rs_pricer *pricer, const bool *cells, size_t slot)
{
    return memchr(&cells[slot * pricer->blocks->count], true, pricer->blocks->count) != NULL;
}

void rs_pricer_level(struct rs_pricer *pricer, const bool *cells)
{
    begin_trial(pricer);
    struct baseline *baselines = measure_baselines(pricer, cells);
    for (size_t slot = 0; slot < pricer->dag->slots; slot++) {
        if (has_flags(pricer, cells, slot)) {
            level_rank(pricer, baselines, cells, slot);
        }
    }
    free(baselines);
}

double *rs_pricer_certain_excess(struct rs_pricer *pricer, const bool *cells)
{
    begin_trial(pricer);
    struct baseline *baselines = measure_baselines(pricer, cells);
    double *excess = rs_alloc(pricer->dag->slots, sizeof *excess);
    for (size_t slot = 0; slot < pricer->dag->slots; slot++) {
        excess[slot] = has_flags(pricer, cells, slot) ? stand(pricer, baselines, cells, slot).certain_ns : 0;
    }
    free(baselines);
    return excess;
}

double rs_pricer_work(const struct rs_pricer *pricer, const struct rs_role *role, struct rs_stretch stretch)
{
    const struct rs_dag *dag = pricer->dag;
    const float *own = pricer->kept.own != NULL ? pricer->kept.own : dag->own.items;
    double sum = 0;
    RS_VEC_FOR (slot, &role->slots) {
        for (size_t i = dag->first_node[*slot]; i < dag->first_node[*slot + 1]; i++) {
            uint32_t instance = dag->nodes.items[i].instance;
            if (instance != RS_NO_NODE_INSTANCE && rs_stretch_has(stretch, pricer->block_of_instance[instance])) {
                sum += own[i];
            }
        }
    }
    return sum / (double)role->slots.count;
}

void rs_pricer_balance(struct rs_pricer *pricer)
{
    begin_trial(pricer);
    struct baseline *baselines = measure_baselines(pricer, NULL);
    for (size_t i = 0; i < pricer->dag->nodes.count; i++) {
        const struct rs_node *node = &pricer->dag->nodes.items[i];
        if (node->instance != RS_NO_NODE_INSTANCE && !node->queued) {
            pricer->trial.own[i] = (float)usual_own(&baselines[node->instance]);
        }
    }
    free(baselines);
}

void rs_pricer_scale(struct rs_pricer *pricer, const struct rs_role *role, struct rs_stretch stretch, double factor)
{
    const struct rs_dag *dag = pricer->dag;
    begin_trial(pricer);
    RS_VEC_FOR (slot, &role->slots) {
        for (size_t i = dag->first_node[*slot]; i < dag->first_node[*slot + 1]; i++) {
            uint32_t instance = dag->nodes.items[i].instance;
            if (instance != RS_NO_NODE_INSTANCE && rs_stretch_has(stretch, pricer->block_of_instance[instance])) {
                pricer->trial.own[i] *= (float)factor;
            }
        }
    }
}

void rs_pricer_hasten(struct rs_pricer *pricer, const struct rs_route_change *changes)
{
    begin_trial(pricer);
    for (size_t i = 0; i < pricer->dag->meetings.count; i++) {
        const struct rs_dag_meeting *meeting = &pricer->dag->meetings.items[i];
        if (meeting->route != RS_NO_ROUTE && meeting->instance != RS_NO_INSTANCE &&
            rs_stretch_has(changes[meeting->route].stretch, pricer->block_of_instance[meeting->instance])) {
            pricer->trial.savings[i] +=
                (float)changes[meeting->route].share * (meeting->transfer_ns - meeting->link_ns);
        }
    }
}

void rs_pricer_mend_links(struct rs_pricer *pricer)
{
    begin_trial(pricer);
    for (size_t i = 0; i < pricer->dag->meetings.count; i++) {
        pricer->trial.savings[i] += pricer->dag->meetings.items[i].link_ns;
    }
}

double rs_pricer_replay(struct rs_pricer *pricer)
{
    pricer->trial.gain_ns = rs_dag_replay(pricer->dag, pricer->trial.own, pricer->trial.savings);
    return pricer->trial.gain_ns - pricer->kept.gain_ns;
}

double rs_pricer_coverage(const struct rs_pricer *pricer, struct rs_stretch stretch)
{
    double from = (double)pricer->blocks->starts[stretch.first];
    double to = (double)pricer->blocks->starts[stretch.end];
    double covered = fmin(to, (double)pricer->dag->to_ns) - fmax(from, (double)pricer->dag->from_ns);
    return covered > 0 ? covered / (to - from) : 0;
}

void rs_pricer_settle(struct rs_pricer *pricer, bool keep)
{
    if (keep && pricer->trying) {
        struct rs_timings spare = pricer->kept;
        pricer->kept = pricer->trial;
        pricer->trial = spare;
    }
    pricer->trying = false;
}
