/* A spec with all its choices made: each role's program, and where, when and how hard the fault acts. */
#pragma once

#include "sim/program.h"

#define RS_SIM_NEVER INT64_MAX

/* Between two global ranks on different hosts. */
struct rs_sim_edge {
    int32_t from;
    int32_t to;
};

struct rs_plan {
    struct rs_sim_spec spec;
    rs_program *programs;      /* by role */
    bool *affected;            /* by rank */
    int32_t culprit;           /* the first rank affected */
    int64_t onset;             /* a step */
    size_t instruction;        /* of the culprit's program, at which a hang begins */
    struct rs_sim_group group; /* that is slow or stalls */
    struct rs_sim_edge edge;   /* the same; RS_UNKNOWN at an end that may be any rank */
    int32_t hot_expert;        /* its place in each expert group */
    bool culprit_finishes;     /* a wrong size can let the rank that gave it go on */
    double severity;           /* extra time over the usual; for a delay, over that of a step */
    int64_t step_ns;           /* without the fault */
    int64_t kill_ns;           /* when ranks die or the job is stopped, or RS_SIM_NEVER */
};

/* Fails if the fault cannot occur in a job of that shape. Leaves the severity and the times to the caller. */
bool rs_plan_make(struct rs_plan *plan, const struct rs_sim_spec *spec, struct rs_error *error);
void rs_plan_free(struct rs_plan *plan);
/* From 0 to 1: how much of a slow fault's severity acts in that step. */
double rs_plan_intensity(const struct rs_plan *plan, int64_t step);
/* RS_SIM_NEVER unless the fault kills that rank. */
int64_t rs_plan_death_ns(const struct rs_plan *plan, int32_t rank);
/* Whether it is the innocent host whose files may be late or elsewhere: the one after the culprit's. */
bool rs_plan_is_bystander(const struct rs_plan *plan, int32_t host);
/* Whether the rank's host goes no further than that instruction of the onset's step. */
bool rs_plan_stops_host(const struct rs_plan *plan, int32_t rank, size_t instruction);

static inline const rs_program *rs_plan_program(const struct rs_plan *plan, int32_t rank)
{
    return &plan->programs[rs_sim_role(&plan->spec, rank)];
}

static inline bool rs_plan_has(const struct rs_plan *plan, enum rs_sim_fault fault, int64_t step)
{
    return plan->spec.fault == (int)fault && rs_plan_intensity(plan, step) > 0;
}

static inline double rs_plan_severity(const struct rs_plan *plan, int64_t step)
{
    return plan->severity * rs_plan_intensity(plan, step);
}

static inline bool rs_plan_has_edge(const struct rs_plan *plan, int32_t from, int32_t to)
{
    return (plan->edge.from == from || plan->edge.from == RS_UNKNOWN) &&
           (plan->edge.to == to || plan->edge.to == RS_UNKNOWN);
}
