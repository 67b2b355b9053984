#include "sim/sim.h"

#include "sim/observe.h"
#include "sim/rng.h"

#include <math.h>

#define TRIAL_STEPS 3
#define RANDOM_TRIAL_STEPS 16
#define MOST_TRIALS 12
#define CLOSE_ENOUGH 0.03
#define LINK_SEVERITY 2.0 /* a third of its speed */
#define MOST_SEVERE 30.0
#define MOST_UNEVEN 2.5 /* keeps the shortest batch's time positive */
#define HIDDEN_LOSS 0.005
#define HOTTEST_EXPERT 4.0

/* When a run of that many steps would end. */
static int64_t finish_ns(struct rs_plan plan, enum rs_sim_fault fault, int64_t steps)
{
    plan.spec.fault = fault;
    plan.spec.steps = steps;
    return rs_engine_run(&plan, NULL).recorded.last_ns;
}

static int64_t length_ns(struct rs_span span)
{
    return span.last_ns - span.first_ns;
}

/* How long the recorded part of the run would take. */
static int64_t duration_ns(struct rs_plan plan, enum rs_sim_fault fault)
{
    plan.spec.fault = fault;
    return length_ns(rs_engine_run(&plan, NULL).recorded);
}

/* A few steps with the fault, to measure what a severity costs. */
struct trial {
    struct rs_plan plan;
    int64_t steps;
    int64_t healthy_ns;
};

static struct trial begin_trial(const struct rs_plan *plan)
{
    bool is_random = plan->spec.fault == RS_SIM_GARBAGE || plan->spec.fault == RS_SIM_UNEVEN_DATA ||
                     plan->spec.workload != RS_SIM_TRAINING;
    struct trial trial = {.plan = *plan, .steps = is_random ? RANDOM_TRIAL_STEPS : TRIAL_STEPS};
    /* The first step is unlike the others, because it connects. */
    trial.plan.onset = 1;
    trial.plan.spec.warm_up = 0;
    trial.plan.spec.pattern = RS_SIM_STEADY;
    trial.healthy_ns = finish_ns(trial.plan, RS_SIM_NONE, 1 + trial.steps);
    return trial;
}

static double lost_per_step_ns(struct trial *trial, double severity)
{
    trial->plan.severity = severity;
    int64_t ns = finish_ns(trial->plan, trial->plan.spec.fault, 1 + trial->steps);
    return (double)(ns - trial->healthy_ns) / (double)trial->steps;
}

static double greatest_severity(enum rs_sim_fault fault)
{
    switch (fault) {
    case RS_SIM_UNEVEN_DATA:
        return MOST_UNEVEN;
    case RS_SIM_HOT_EXPERT:
        return HOTTEST_EXPERT;
    default:
        return MOST_SEVERE;
    }
}

/* Loss is flat while slack hides the fault and then about linear, so this interpolates within a bracket. */
static double severity_that_loses(const struct rs_plan *plan, double wanted_ns)
{
    struct trial trial = begin_trial(plan);
    double limit = greatest_severity(plan->spec.fault);
    double low = 0;
    double low_ns = 0;
    double high = INFINITY;
    double high_ns = 0;
    double severity = fmin(2 * wanted_ns / (double)plan->step_ns, limit);
    for (int i = 0; i < MOST_TRIALS && low < limit; i++) {
        double ns = lost_per_step_ns(&trial, severity);
        if (fabs(ns - wanted_ns) < CLOSE_ENOUGH * wanted_ns) {
            break;
        }
        *(ns < wanted_ns ? &low : &high) = severity;
        *(ns < wanted_ns ? &low_ns : &high_ns) = ns;
        double share = fmin(fmax((wanted_ns - low_ns) / (high_ns - low_ns), 0.2), 0.8);
        severity = isinf(high) ? fmin(3 * low, limit) : low + (high - low) * share;
    }
    return severity;
}

static double severity_that_hides(const struct rs_plan *plan)
{
    struct trial trial = begin_trial(plan);
    double severity = 2.0 * (double)plan->spec.layer_ns / (double)plan->step_ns;
    for (int i = 0; i < MOST_TRIALS && lost_per_step_ns(&trial, severity) > HIDDEN_LOSS * (double)plan->step_ns; i++) {
        severity *= 0.6;
    }
    return severity;
}

static void set_severity(struct rs_plan *plan, int64_t healthy_ns)
{
    const struct rs_sim_spec *spec = &plan->spec;
    if (spec->fault == RS_SIM_HIDDEN) {
        plan->severity = severity_that_hides(plan);
    } else if (rs_sim_slows_links(spec->fault)) {
        plan->severity = LINK_SEVERITY;
    } else {
        double lost_ns = (double)healthy_ns * spec->cost / (1 - spec->cost);
        double faulty_steps = 0;
        for (int64_t step = spec->unrecorded; step < spec->steps; step++) {
            faulty_steps += rs_plan_intensity(plan, step);
        }
        plan->severity = severity_that_loses(plan, lost_ns / fmax(faulty_steps, 1));
    }
}

static void set_times(struct rs_plan *plan)
{
    const struct rs_sim_spec *spec = &plan->spec;
    struct rs_plan busy = *plan;
    busy.spec.lull_ns = 0;
    int64_t sample = spec->workload == RS_SIM_TRAINING ? 1 : RANDOM_TRIAL_STEPS;
    int64_t first_step_ns = finish_ns(busy, RS_SIM_NONE, 1);
    plan->step_ns = (finish_ns(busy, RS_SIM_NONE, 1 + sample) - first_step_ns) / sample;
    if (rs_sim_kills(spec->fault) || rs_sim_interrupts(spec->fault)) {
        struct rs_rng rng = rs_rng_for(spec->seed, RS_RNG_FAULT, 1, 0);
        double steps = fmax((double)plan->onset - 1, 0) + rs_rng_real(&rng, 0, 1);
        plan->kill_ns = first_step_ns + (int64_t)(steps * (double)plan->step_ns);
    }
}

/* Without the fault, and without whatever else makes ranks wait for one another by nature. */
static int64_t ideal_ns(struct rs_plan plan)
{
    plan.spec.jitter = 0;
    plan.spec.gpu_spread = 0;
    plan.spec.hot_expert = 0;
    plan.spec.warm_up = 0;
    return duration_ns(plan, RS_SIM_NONE);
}

/* What each of several slow ranks would cost if it were the only one. */
static double *slowdowns_alone(struct rs_plan plan, int64_t healthy_ns)
{
    int32_t ranks = rs_sim_ranks(&plan.spec);
    double *slowdowns = rs_alloc(ranks, sizeof *slowdowns);
    const bool *affected = plan.affected;
    plan.affected = rs_alloc(ranks, sizeof *plan.affected);
    for (int32_t rank = 0; rank < ranks; rank++) {
        if (affected[rank]) {
            plan.affected[rank] = true;
            slowdowns[rank] = (double)duration_ns(plan, plan.spec.fault) / (double)healthy_ns;
            plan.affected[rank] = false;
        }
    }
    free(plan.affected);
    return slowdowns;
}

bool rs_simulate(const struct rs_sim_spec *spec, struct rs_job *job, struct rs_sim_truth *truth, struct rs_error *error)
{
    struct rs_plan plan;
    if (!rs_plan_make(&plan, spec, error)) {
        return false;
    }
    set_times(&plan);
    bool has_price = rs_sim_slows(spec->fault) || spec->fault == RS_SIM_HIDDEN;
    int64_t healthy_ns = has_price ? duration_ns(plan, RS_SIM_NONE) : 0;
    if (has_price) {
        set_severity(&plan, healthy_ns);
    }
    struct rs_sim_outcome outcome = rs_engine_run(&plan, job);
    int64_t ns = length_ns(outcome.recorded);
    bool runs_through = !rs_sim_hangs(spec->fault) && spec->fault != RS_SIM_CANCELLED;
    int64_t onset_ns = plan.kill_ns != RS_SIM_NEVER ? plan.kill_ns : outcome.onset_ns;
    *truth = (struct rs_sim_truth){
        .slowdown = has_price ? (double)ns / (double)healthy_ns : 1,
        .total_slowdown = runs_through ? (double)ns / (double)ideal_ns(plan) : 1,
        .lost_ns = has_price ? ns - healthy_ns : 0,
        .onset_ns = onset_ns > 0 ? spec->start_ns + onset_ns : RS_NO_TIME,
    };
    int32_t *numbers = rs_sim_numbering(spec);
    rs_sim_observe(&plan, &outcome, numbers, job);
    bool has_several = spec->culprits > 1 && (spec->fault == RS_SIM_LATE_ENQUEUE || spec->fault == RS_SIM_LATE_DEVICE);
    double *alone = has_several ? slowdowns_alone(plan, healthy_ns) : NULL;
    rs_sim_derive_truth(&plan, numbers, alone, job, truth);
    free(alone);
    free(numbers);
    rs_plan_free(&plan);
    return true;
}
