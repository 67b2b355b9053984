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
/* Above this, more jitter in kernels does not make hosts less steady or GPUs less alike. */
#define MOST_SHARED_JITTER 0.03
#define ROUTING_JITTER 2   /* times that of kernels */
#define LONGEST_COMPILE 10 /* steps */
#define PREFILL_PROBABILITY 0.12
#define LONGEST_PREFILL 20    /* times a usual batch */
#define IDLE_PROBABILITY 0.08 /* that a server has no request after a batch */
#define LONGEST_IDLE 100      /* forward passes of a layer */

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

/* Each rank compiles for itself, and less in each step than in the one before. */
static double compile_steps(const struct rs_plan *plan, const struct rs_work *work)
{
    struct rs_rng rng = rs_rng_for(plan->spec.seed, RS_RNG_WARM_UP, work->rank, work->step);
    return work->step < plan->spec.warm_up ? rs_rng_real(&rng, 0, LONGEST_COMPILE) / (work->step + 1) : 0;
}

/* Short spells are a replica's own. Lulls are the whole service's. */
static double idle_ns(const struct rs_plan *plan, const struct rs_work *work)
{
    const struct rs_sim_spec *spec = &plan->spec;
    if (spec->workload != RS_SIM_SERVING || work->rank % spec->tensor != 0) {
        return 0;
    }
    if (spec->lull_ns > 0 && (work->step + 1) % spec->period == 0) {
        struct rs_rng shared = rs_rng_for(spec->seed, RS_RNG_REQUESTS, 0, work->step);
        return (double)spec->lull_ns * rs_rng_real(&shared, 1, 2);
    }
    struct rs_rng rng = rs_rng_for(spec->seed, RS_RNG_REQUESTS, ~(uint64_t)work->rank, work->step);
    return rs_rng_bool(&rng, IDLE_PROBABILITY) ? (double)spec->layer_ns * rs_rng_real(&rng, 0, LONGEST_IDLE) : 0;
}

static double own_severity(const struct rs_plan *plan, const struct rs_work *work)
{
    double share = work->rank == plan->culprit ? 1 : plan->spec.others_severity;
    return plan->affected[work->rank] ? rs_plan_severity(plan, work->step) * share : 0;
}

static double fault_steps(const struct rs_plan *plan, const struct rs_work *work)
{
    struct rs_rng rng = rs_rng_for(plan->spec.seed, RS_RNG_STEP, 1, work->step);
    bool is_its_turn = rs_rng_int(&rng, 0, rs_sim_ranks(&plan->spec) - 1) == work->rank;
    bool pauses = rs_plan_has(plan, RS_SIM_GARBAGE, work->step) && is_its_turn && rs_rng_bool(&rng, PAUSE_PROBABILITY);
    double late_steps = plan->spec.fault == RS_SIM_LATE_ENQUEUE ? own_severity(plan, work) : 0;
    return (pauses ? plan->severity : late_steps) * rs_rng_real(&rng, 0.8, 1.2);
}

int64_t rs_work_host_ns(const struct rs_plan *plan, const struct rs_work *work)
{
    const struct rs_instruction *instruction = work->instruction;
    struct rs_rng rng = rs_rng_for(plan->spec.seed, RS_RNG_HOST_WORK, work->rank, work->number);
    double factor = rs_rng_factor(&rng, RS_MIN(plan->spec.jitter, MOST_SHARED_JITTER) * HOST_JITTER);
    if (instruction->action != RS_DO_LOAD) {
        return (int64_t)((ENQUEUE_NS + (double)instruction->ns * (plan->spec.gloo ? 0 : HOST_SHARE)) * factor);
    }
    double delay_steps = stall_steps(plan, work) + compile_steps(plan, work) + fault_steps(plan, work);
    double delay_ns = delay_steps * (double)plan->step_ns + idle_ns(plan, work);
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
    switch (spec->fault) {
    case RS_SIM_LATE_DEVICE:
    case RS_SIM_LATE_HOST:
    case RS_SIM_SLOW_STAGE:
        return 1 + own_severity(plan, work);
    case RS_SIM_UNEVEN_DATA:
        return 1 + rs_plan_severity(plan, work->step) * batch_excess(plan, work);
    default:
        return 1;
    }
}

double rs_work_token_share(const struct rs_plan *plan, const struct rs_work *work, int32_t expert)
{
    const struct rs_sim_spec *spec = &plan->spec;
    double excess = spec->fault == RS_SIM_HOT_EXPERT ? rs_plan_severity(plan, work->step) : spec->hot_expert;
    double share = (expert == plan->hot_expert ? 1 + excess : 1) / (1 + excess / (double)spec->expert);
    int64_t group = rs_sim_replica(spec, work->rank) / spec->expert;
    int64_t batch = work->step * spec->microbatches + work->instruction->microbatch;
    struct rs_rng rng = rs_rng_for(spec->seed, RS_RNG_ROUTING, group * spec->expert + expert, batch);
    return share * rs_rng_factor(&rng, RS_MIN(spec->jitter, MOST_SHARED_JITTER) * ROUTING_JITTER);
}

/* Most of a server's batches decode a few tokens. Some read a long prompt. */
static double request_scale(const struct rs_plan *plan, const struct rs_work *work)
{
    struct rs_rng rng =
        rs_rng_for(plan->spec.seed, RS_RNG_REQUESTS, 1 + rs_sim_replica(&plan->spec, work->rank), work->step);
    return rs_rng_bool(&rng, PREFILL_PROBABILITY) ? rs_rng_real(&rng, 2, LONGEST_PREFILL) : rs_rng_real(&rng, 0.5, 1.5);
}

static double amount_of_work(const struct rs_plan *plan, const struct rs_work *work)
{
    switch (work->instruction->variation) {
    case RS_VARY_EXPERTS:
        return rs_work_token_share(plan, work, rs_sim_expert(&plan->spec, work->rank));
    case RS_VARY_REQUESTS:
        return request_scale(plan, work);
    default:
        return 1;
    }
}

int64_t rs_work_bytes(const struct rs_plan *plan, const struct rs_work *work)
{
    const struct rs_instruction *instruction = work->instruction;
    double scale = instruction->kind == RS_OP_ALL_TO_ALL ? rs_work_token_share(plan, work, plan->hot_expert)
                                                         : amount_of_work(plan, work);
    return scale == 1 ? instruction->bytes : (int64_t)((double)instruction->bytes * scale) / RS_KIB * RS_KIB;
}

bool rs_work_is_left_out(const struct rs_plan *plan, const struct rs_work *work)
{
    const struct rs_sim_spec *spec = &plan->spec;
    const struct rs_instruction *instruction = work->instruction;
    if (instruction->variation == RS_VARY_ROLLOUT) {
        struct rs_rng rng = rs_rng_for(spec->seed, RS_RNG_BATCH, rs_sim_replica(spec, work->rank), work->step);
        return instruction->microbatch >= rs_rng_int(&rng, RS_SHORTEST_ROLLOUT, 2 * RS_SHORTEST_ROLLOUT);
    }
    bool is_faulty = work->step == plan->onset && plan->affected[work->rank];
    if (instruction->variation == RS_VARY_EXTRA_CALL) {
        return !is_faulty || spec->fault != RS_SIM_EXTRA_CALL;
    }
    return is_faulty && spec->fault == RS_SIM_SKIPPED_CALL &&
           instruction == &rs_plan_program(plan, work->rank)->items[plan->instruction];
}

/* How a GPU differs from the others for good. */
static double gpu_factor(const struct rs_sim_spec *spec, int32_t rank)
{
    struct rs_rng rng = rs_rng_for(spec->seed, RS_RNG_RANK, rank, 0);
    if (spec->gpu_spread > 0) {
        return 1 + spec->gpu_spread * rs_rng_real(&rng, -0.5, 0.5);
    }
    return rs_rng_factor(&rng, RS_MIN(spec->jitter, MOST_SHARED_JITTER) * GPU_SPREAD);
}

int64_t rs_work_compute_ns(const struct rs_plan *plan, const struct rs_work *work)
{
    const struct rs_sim_spec *spec = &plan->spec;
    struct rs_rng rng = rs_rng_for(spec->seed, RS_RNG_TASK, work->rank, work->number);
    double factor = gpu_factor(spec, work->rank) * rs_rng_factor(&rng, spec->jitter) * amount_of_work(plan, work);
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
