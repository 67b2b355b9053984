#include "sim/plan.h"

#include "sim/rng.h"
#include "sim/routes.h"

#define HEAVY_LAST_STAGE_PROBABILITY 0.6
#define SIGNAL_SPREAD_NS (500 * RS_MS) /* between the hosts of a cancelled job */

static void affect_range(struct rs_plan *plan, int32_t first, int32_t count)
{
    for (int32_t rank = first; rank < RS_MIN(first + count, rs_sim_ranks(&plan->spec)); rank++) {
        plan->affected[rank] = true;
    }
}

/* Ranks that get stuck share a stage, or the first to stop would keep the others from reaching their fault. */
static void affect_several(struct rs_plan *plan, struct rs_rng *rng)
{
    const struct rs_sim_spec *spec = &plan->spec;
    int32_t count = rs_sim_hangs(spec->fault) ? rs_sim_stage_ranks(spec) : rs_sim_ranks(spec);
    int32_t first = plan->culprit - plan->culprit % count;
    for (int64_t affected = 1; affected < spec->culprits;) {
        bool *chosen = &plan->affected[first + rs_rng_int(rng, 0, count - 1)];
        affected += !*chosen;
        *chosen = true;
    }
}

static void choose_ranks(struct rs_plan *plan, struct rs_rng *rng)
{
    const struct rs_sim_spec *spec = &plan->spec;
    int32_t stage_ranks = rs_sim_stage_ranks(spec);
    if (spec->fault == RS_SIM_SLOW_STAGE && spec->culprit < 0 && rs_rng_bool(rng, HEAVY_LAST_STAGE_PROBABILITY)) {
        plan->culprit = rs_sim_ranks(spec) - 1;
    }
    plan->affected[plan->culprit] = true;
    switch (spec->fault) {
    case RS_SIM_LATE_HOST:
    case RS_SIM_SLOW_NETWORK:
    case RS_SIM_DEAD_HOST:
        affect_range(plan, rs_sim_host(plan->culprit) * RS_SIM_HOST_RANKS, RS_SIM_HOST_RANKS);
        break;
    case RS_SIM_SLOW_STAGE:
        affect_range(plan, rs_sim_stage(spec, plan->culprit) * stage_ranks, stage_ranks);
        break;
    case RS_SIM_HOT_EXPERT:
        plan->hot_expert = rs_sim_expert(spec, plan->culprit);
        for (int32_t rank = 0; rank < rs_sim_ranks(spec); rank++) {
            plan->affected[rank] = rs_sim_expert(spec, rank) == plan->hot_expert;
        }
        break;
    case RS_SIM_SILENT:
    case RS_SIM_ALL_FAIL:
        affect_range(plan, 0, rs_sim_ranks(spec));
        break;
    case RS_SIM_LATE_ENQUEUE:
    case RS_SIM_LATE_DEVICE:
    case RS_SIM_NEVER_ENQUEUED:
    case RS_SIM_NEVER_STARTED:
    case RS_SIM_DEAD_RANK:
        affect_several(plan, rng);
        break;
    default:
        break;
    }
}

/* Whether it is an operation that is recorded in every step. */
static bool always_communicates(const struct rs_instruction *at)
{
    return at != NULL && at->action == RS_DO_COMMUNICATE && at->axis != RS_AXIS_RPC && at->variation != RS_VARY_ROLLOUT;
}

static bool can_begin_at(const struct rs_plan *plan, const struct rs_instruction *at, const struct rs_instruction *next)
{
    bool communicates = always_communicates(at);
    bool next_communicates = always_communicates(next);
    switch (plan->spec.fault) {
    case RS_SIM_IDLE:
        return plan->spec.workload == RS_SIM_SERVING;
    case RS_SIM_HOT_EXPERT:
        return at->variation == RS_VARY_EXPERTS;
    case RS_SIM_EXTRA_CALL:
        return at->variation == RS_VARY_EXTRA_CALL;
    case RS_SIM_EXCEPTION:
    case RS_SIM_NEVER_ENQUEUED:
        return communicates || at->action == RS_DO_LOAD;
    case RS_SIM_NEVER_STARTED:
        return at->action == RS_DO_COMPUTE && next_communicates;
    case RS_SIM_DEADLOCK:
        return communicates && next_communicates && next->axis == RS_AXIS_WORLD;
    case RS_SIM_SKIPPED_CALL:
    case RS_SIM_WRONG_OP:
    case RS_SIM_WRONG_SIZE:
    case RS_SIM_WRONG_TYPE:
        return communicates && rs_kind_synchronises(at->kind) && at->kind != RS_OP_ALL_TO_ALL;
    case RS_SIM_WRONG_ROOT:
        return communicates && at->kind == RS_OP_BROADCAST;
    case RS_SIM_HIDDEN:
        return at->has_slack;
    case RS_SIM_CHANGED_ALGO:
        return communicates && at->axis == RS_AXIS_DATA;
    case RS_SIM_SLOW_COMM:
        return communicates && at->axis <= RS_AXIS_EXPERT;
    case RS_SIM_SLOW_NETWORK:
        return communicates && at->axis != RS_AXIS_WORLD &&
               rs_sim_group_spans_hosts(rs_sim_group_of(&plan->spec, at->axis, plan->culprit));
    default:
        return communicates;
    }
}

static bool needs_edge(const struct rs_sim_spec *spec)
{
    return rs_sim_slows_links(spec->fault) || (spec->fault == RS_SIM_STALLED_TRANSFER && spec->links);
}

/* The culprit's link in that operation, if it has one. */
static bool find_edge(const struct rs_plan *plan, const struct rs_instruction *at, struct rs_rng *rng,
                      struct rs_sim_edge *edge)
{
    struct rs_sim_group group = rs_sim_group_of(&plan->spec, at->axis, plan->culprit);
    bool receives = plan->spec.fault == RS_SIM_SLOW_RECEIVER;
    struct rs_sim_route routes[RS_MAX_ROUTES];
    size_t count = rs_routes_of(group, at, plan->culprit, receives ? RS_DIRECTION_RECV : RS_DIRECTION_SEND, routes);
    if (count == 0) {
        return false;
    }
    int32_t peer = routes[rs_rng_next(rng) % count].peer;
    *edge = receives ? (struct rs_sim_edge){RS_UNKNOWN, plan->culprit}
                     : (struct rs_sim_edge){plan->culprit, plan->spec.fault == RS_SIM_SLOW_SENDER ? RS_UNKNOWN : peer};
    return true;
}

/* Picks evenly among the instructions that suit the fault. */
static bool choose_instruction(struct rs_plan *plan, struct rs_rng *rng)
{
    const rs_program *program = rs_plan_program(plan, plan->culprit);
    int64_t suitable = 0;
    for (size_t i = 0; i < program->count; i++) {
        const struct rs_instruction *at = &program->items[i];
        struct rs_sim_edge edge = plan->edge;
        bool suits = can_begin_at(plan, at, i + 1 < program->count ? at + 1 : NULL) &&
                     (!needs_edge(&plan->spec) || find_edge(plan, at, rng, &edge));
        if (suits && rs_rng_int(rng, 0, suitable++) == 0) {
            plan->instruction = i;
            plan->group = rs_sim_group_of(&plan->spec, at->axis, plan->culprit);
            plan->edge = edge;
        }
    }
    return suitable > 0;
}

/* Not every rank has a link to another host, so a culprit that was not given moves on until one does. */
static bool choose_place(struct rs_plan *plan, struct rs_rng *rng)
{
    int32_t ranks = rs_sim_ranks(&plan->spec);
    bool chosen = plan->spec.culprit >= 0;
    plan->culprit = (int32_t)(chosen ? plan->spec.culprit : rs_rng_int(rng, 0, ranks - 1));
    for (int32_t tried = 0; tried < (chosen ? 1 : ranks); tried++) {
        if (choose_instruction(plan, rng)) {
            return true;
        }
        plan->culprit = (plan->culprit + 1) % ranks;
    }
    return false;
}

static int64_t onset_of(const struct rs_sim_spec *spec)
{
    if (spec->fault == RS_SIM_NEVER_JOINED || spec->fault == RS_SIM_EXTRA_CALL) {
        return spec->fault == RS_SIM_NEVER_JOINED ? 0 : spec->steps - 1;
    }
    bool ends_early = rs_sim_hangs(spec->fault) || rs_sim_interrupts(spec->fault);
    return spec->onset >= 0 ? spec->onset : ends_early * spec->steps / 2;
}

bool rs_plan_make(struct rs_plan *plan, const struct rs_sim_spec *spec, struct rs_error *error)
{
    if (!rs_sim_check_spec(spec, error)) {
        return false;
    }
    *plan = (struct rs_plan){
        .spec = *spec,
        .programs = rs_alloc(rs_sim_roles(spec), sizeof *plan->programs),
        .affected = rs_alloc(rs_sim_ranks(spec), sizeof *plan->affected),
        .onset = onset_of(spec),
        .hot_expert = (int32_t)((uint64_t)spec->seed % (uint64_t)spec->expert),
        .edge = {RS_UNKNOWN, RS_UNKNOWN},
        .kill_ns = RS_SIM_NEVER,
    };
    for (int32_t role = 0; role < rs_sim_roles(spec); role++) {
        plan->programs[role] = rs_program_of_role(spec, role);
    }
    struct rs_rng rng = rs_rng_for(spec->seed, RS_RNG_FAULT, 0, 0);
    if (!choose_place(plan, &rng)) {
        rs_plan_free(plan);
        return rs_fail(error, "%s cannot occur there in a job of this shape", rs_sim_fault_names[spec->fault]);
    }
    choose_ranks(plan, &rng);
    bool is_scalar = rs_plan_program(plan, plan->culprit)->items[plan->instruction].bytes < RS_KIB;
    plan->culprit_finishes = spec->fault == RS_SIM_WRONG_SIZE && !is_scalar && rs_rng_bool(&rng, 0.5);
    return true;
}

void rs_plan_free(struct rs_plan *plan)
{
    for (int32_t role = 0; role < rs_sim_roles(&plan->spec); role++) {
        RS_VEC_FREE(&plan->programs[role]);
    }
    free(plan->programs);
    free(plan->affected);
}

double rs_plan_intensity(const struct rs_plan *plan, int64_t step)
{
    const struct rs_sim_spec *spec = &plan->spec;
    int64_t age = step - plan->onset;
    if (age < 0) {
        return 0;
    }
    switch (spec->pattern) {
    case RS_SIM_PERIODIC:
        return age % spec->period == spec->period - 1;
    case RS_SIM_INTERMITTENT: {
        struct rs_rng rng = rs_rng_for(spec->seed, RS_RNG_FAULT, 2, age / spec->period);
        return age % spec->period == rs_rng_int(&rng, 0, spec->period - 1);
    }
    case RS_SIM_EPISODE:
        return age < spec->period;
    case RS_SIM_DRIFT:
        return (double)(age + 1) / (double)(spec->steps - plan->onset);
    default:
        return 1;
    }
}

int64_t rs_plan_death_ns(const struct rs_plan *plan, int32_t rank)
{
    if (plan->spec.fault == RS_SIM_CANCELLED) {
        struct rs_rng rng = rs_rng_for(plan->spec.seed, RS_RNG_FAULT, 3, rs_sim_host(rank));
        return plan->kill_ns + rs_rng_int(&rng, 0, RS_MIN(SIGNAL_SPREAD_NS, 2 * plan->step_ns));
    }
    return rs_sim_kills(plan->spec.fault) && plan->affected[rank] ? plan->kill_ns : RS_SIM_NEVER;
}

bool rs_plan_is_bystander(const struct rs_plan *plan, int32_t host)
{
    int32_t hosts = rs_sim_host(rs_sim_ranks(&plan->spec) - 1) + 1;
    return hosts > 1 && host == (rs_sim_host(plan->culprit) + 1) % hosts;
}

bool rs_plan_stops_host(const struct rs_plan *plan, int32_t rank, size_t instruction)
{
    switch (plan->spec.fault) {
    case RS_SIM_NEVER_ENQUEUED:
    case RS_SIM_EXCEPTION:
        return plan->affected[rank] && instruction == plan->instruction;
    case RS_SIM_IDLE:
        return rank % plan->spec.tensor == 0;
    case RS_SIM_SILENT:
    case RS_SIM_NEVER_JOINED:
    case RS_SIM_ALL_FAIL:
        return true;
    default:
        return false;
    }
}
