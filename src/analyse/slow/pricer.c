#include "analyse/slow/pricer.h"

#include <math.h>
#include <string.h>

/* Below this share of the time, what lies between a job's operations is launching them, and hides no work. */
#define LEAST_WORK_SHARE 0.1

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

/* The share of a rank's own time that is excess, where its peers' can be seen. 1 in a job that does no other work. */
static double share_in_excess(const struct rs_pricer *pricer, const struct baseline *baselines, const bool *cells,
                              size_t slot)
{
    const struct rs_dag *dag = pricer->dag;
    double own = 0;
    double usual = 0;
    double elapsed = 0;
    for (size_t i = dag->first_node[slot]; i < dag->first_node[slot + 1]; i++) {
        const struct baseline *baseline = baseline_for(pricer, baselines, cells, slot, &dag->nodes.items[i]);
        elapsed += baseline != NULL ? dag->nodes.items[i].stride_ns : 0;
        if (baseline != NULL && baseline->unqueued > 0) {
            own += pricer->trial.own[i];
            usual += baseline->unqueued_own_ns / baseline->unqueued;
        }
    }
    return own <= 0 || usual < LEAST_WORK_SHARE * elapsed ? 1 : 1 - usual / own;
}

/*
 * Where every peer was queued behind its previous operation, its work went on unseen while it waited. The rank is then
 * taken to be as much slower there as it is elsewhere.
 */
static void level_rank(struct rs_pricer *pricer, const struct baseline *baselines, const bool *cells, size_t slot)
{
    const struct rs_dag *dag = pricer->dag;
    double share = share_in_excess(pricer, baselines, cells, slot);
    for (size_t i = dag->first_node[slot]; i < dag->first_node[slot + 1]; i++) {
        const struct rs_node *node = &dag->nodes.items[i];
        const struct baseline *baseline = baseline_for(pricer, baselines, cells, slot, node);
        float *own = &pricer->trial.own[i];
        if (baseline == NULL || node->queued) {
            continue;
        }
        if (baseline->unqueued > 0) {
            *own = (float)(baseline->unqueued_own_ns / baseline->unqueued);
            continue;
        }
        double certain = node->stride_ns - baseline->stride_ns / baseline->ranks;
        double cut = fmax(fmax(certain, share * node->stride_ns), 0);
        *own = (float)fmax(*own - cut, baseline->own_ns / baseline->ranks);
    }
}

void rs_pricer_level(struct rs_pricer *pricer, const bool *cells)
{
    begin_trial(pricer);
    struct baseline *baselines = measure_baselines(pricer, cells);
    for (size_t slot = 0; slot < pricer->dag->slots; slot++) {
        if (memchr(&cells[slot * pricer->blocks->count], true, pricer->blocks->count) != NULL) {
            level_rank(pricer, baselines, cells, slot);
        }
    }
    free(baselines);
}

void rs_pricer_balance(struct rs_pricer *pricer)
{
    begin_trial(pricer);
    struct baseline *baselines = measure_baselines(pricer, NULL);
    for (size_t i = 0; i < pricer->dag->nodes.count; i++) {
        const struct rs_node *node = &pricer->dag->nodes.items[i];
        if (node->instance != RS_NO_NODE_INSTANCE) {
            const struct baseline *baseline = &baselines[node->instance];
            double mean = baseline->unqueued > 0 ? baseline->unqueued_own_ns / baseline->unqueued : 0;
            pricer->trial.own[i] = node->queued ? pricer->trial.own[i] : (float)mean;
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
        const struct rs_meeting *meeting = &pricer->dag->meetings.items[i];
        if (meeting->route != RS_NO_ROUTE && meeting->instance != RS_NO_INSTANCE &&
            rs_stretch_has(changes[meeting->route].stretch, pricer->block_of_instance[meeting->instance])) {
            pricer->trial.savings[i] += (float)changes[meeting->route].share * (meeting->transfer_ns - meeting->link_ns);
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
