#include "sim/work.h"

#include "sim/rng.h"

#define ENQUEUE_NS (15 * RS_US)
#define LAUNCH_NS (4 * RS_US)
#define HOST_SHARE 0.12        /* of a kernel's time, spent launching it */
#define HOST_JITTER 8          /* times that of kernels */
#define GPU_SPREAD 0.2         /* the lasting difference between GPUs, likewise */
#define STALL_PROBABILITY 0.12 /* that some rank stalls in a step */
#define LONGEST_STALL 0.25     /* of a step */
#define PAUSE_PROBABILITY 0.7  /* that some rank collects garbage in a step */

/* Rare long delays, which every real job has. Most are short. */
static double stall_steps(const struct rs_plan *plan, const struct rs_work *work)
{
    struct rs_rng rng = rs_rng_for(plan->spec.seed, RS_RNG_STEP, 0, work->step);
    bool stalls = rs_rng_int(&rng, 0, rs_sim_ranks(&plan->spec) - 1) == work->rank;
    if (!stalls || plan->spec.jitter == 0 || !rs_rng_bool(&rng, STALL_PROBABILITY)) {
        return 0;
    }
    double length = rs_rng_real(&rng, 0, 1);
    return LONGEST_STALL * length * length * length;
}

static double fault_steps(const struct rs_plan *plan, const struct rs_work *work)
{
    struct rs_rng rng = rs_rng_for(plan->spec.seed, RS_RNG_STEP, 1, work->step);
    bool is_its_turn = rs_rng_int(&rng, 0, rs_sim_ranks(&plan->spec) - 1) == work->rank;
    bool pauses = rs_plan_has(plan, RS_SIM_GARBAGE, work->step) && is_its_turn && rs_rng_bool(&rng, PAUSE_PROBABILITY);
    bool is_late = rs_plan_has(plan, RS_SIM_LATE_ENQUEUE, work->step) && plan->affected[work->rank];
    return pauses || is_late ? plan->severity * rs_rng_real(&rng, 0.8, 1.2) : 0;
}

int64_t rs_work_host_ns(const struct rs_plan *plan, const struct rs_work *work)
{
    const struct rs_instruction *instruction = work->instruction;
    struct rs_rng rng = rs_rng_for(plan->spec.seed, RS_RNG_HOST_WORK, work->rank, work->number);
    double factor = rs_rng_factor(&rng, plan->spec.jitter * HOST_JITTER);
    if (instruction->action != RS_DO_LOAD) {
        return (int64_t)((ENQUEUE_NS + (double)instruction->ns * HOST_SHARE) * factor);
    }
    double delay_ns = (stall_steps(plan, work) + fault_steps(plan, work)) * (double)plan->step_ns;
    return (int64_t)((double)instruction->ns * factor + delay_ns);
}

/* Long sequences slow their microbatch in every stage of one replica. */
static double batch_excess(const struct rs_plan *plan, const struct rs_work *work)
{
    const struct rs_sim_spec *spec = &plan->spec;
    int32_t microbatch = work->instruction->microbatch;
    if (microbatch == RS_UNKNOWN) {
        return 0;
    }
    int64_t batch = work->step * spec->microbatches + microbatch;
    struct rs_rng rng = rs_rng_for(spec->seed, RS_RNG_BATCH, rs_sim_replica(spec, work->rank), batch);
    double length = rs_rng_real(&rng, 0, 1);
    /* The mean is 0: the work is the same in all, and only dealt unevenly. */
    return length * length - 1.0 / 3;
}

static double fault_factor(const struct rs_plan *plan, const struct rs_work *work)
{
    const struct rs_sim_spec *spec = &plan->spec;
    if (work->step < plan->onset) {
        return 1;
    }
    double excess = plan->affected[work->rank] ? plan->severity : 0;
    switch (spec->fault) {
    case RS_SIM_LATE_DEVICE:
    case RS_SIM_LATE_HOST:
    case RS_SIM_SLOW_STAGE:
        return 1 + excess;
    case RS_SIM_UNEVEN_DATA:
        return 1 + plan->severity * batch_excess(plan, work);
    default:
        return 1;
    }
}

int64_t rs_work_compute_ns(const struct rs_plan *plan, const struct rs_work *work)
{
    const struct rs_sim_spec *spec = &plan->spec;
    struct rs_rng lasting = rs_rng_for(spec->seed, RS_RNG_RANK, work->rank, 0);
    struct rs_rng rng = rs_rng_for(spec->seed, RS_RNG_TASK, work->rank, work->number);
    double factor = rs_rng_factor(&lasting, spec->jitter * GPU_SPREAD) * rs_rng_factor(&rng, spec->jitter);
    return (int64_t)((double)work->instruction->ns * factor * fault_factor(plan, work));
}

int64_t rs_work_launch_ns(const struct rs_plan *plan, const struct rs_work *work)
{
    struct rs_rng rng = rs_rng_for(plan->spec.seed, RS_RNG_TASK, work->rank, work->number);
    int64_t ns = rs_rng_int(&rng, LAUNCH_NS / 2, LAUNCH_NS * 2);
    if (rs_plan_has(plan, RS_SIM_HIDDEN, work->step) && plan->affected[work->rank] && work->instruction->has_slack) {
        ns += (int64_t)(plan->severity * (double)plan->step_ns);
    }
    return ns;
}
