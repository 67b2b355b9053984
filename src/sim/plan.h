/* A spec with all its choices made: each stage's program, and where, when and how hard the fault acts. */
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
    rs_program *programs;      /* by stage */
    bool *affected;            /* by rank */
    int32_t culprit;           /* the first rank affected */
    int64_t onset;             /* a step */
    size_t instruction;        /* of the culprit's program, at which a hang begins */
    struct rs_sim_group group; /* that is slow or stalls */
    struct rs_sim_edge edge;   /* the same; RS_UNKNOWN at an end that may be any rank */
    bool culprit_finishes;     /* a wrong size can let the rank that gave it go on */
    double severity;           /* extra time over the usual; for a delay, over that of a step */
    int64_t step_ns;           /* without the fault */
    int64_t kill_ns;           /* when ranks die or the job is stopped, or RS_SIM_NEVER */
};

/* Fails if the fault cannot occur in a job of that shape. Leaves the severity and the times to the caller. */
bool rs_plan_make(struct rs_plan *plan, const struct rs_sim_spec *spec, struct rs_error *error);
void rs_plan_free(struct rs_plan *plan);

static inline const rs_program *rs_plan_program(const struct rs_plan *plan, int32_t rank)
{
    return &plan->programs[rs_sim_stage(&plan->spec, rank)];
}

static inline bool rs_plan_has(const struct rs_plan *plan, enum rs_sim_fault fault, int64_t step)
{
    return plan->spec.fault == (int)fault && step >= plan->onset;
}

static inline bool rs_plan_has_edge(const struct rs_plan *plan, int32_t from, int32_t to)
{
    return (plan->edge.from == from || plan->edge.from == RS_UNKNOWN) &&
           (plan->edge.to == to || plan->edge.to == RS_UNKNOWN);
}
