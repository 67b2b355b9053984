/* What really happened in a simulated job, in the words of `why --json`. */
#pragma once

#include "model/job.h"
#include "sim/plan.h"

typedef RS_VEC(int32_t) rs_sim_rank_list;

/* Ranks are as recorded, and lists of them ascend. */
struct rs_sim_truth {
    const char *verdict;
    const char *kind;                    /* of the finding; NULL if there should be none */
    RS_VEC(const char *) other_verdicts; /* that the records support as well */
    RS_VEC(const char *) other_kinds;
    rs_sim_rank_list culprits;
    rs_sim_rank_list tolerated; /* slow, but at so little cost that they may be named or not */
    bool may_be_suspected;      /* the evidence is thin, so the culprits may be given as suspects */
    bool culprits_are_optional; /* the records need not show them, so naming nobody is right too */
    bool is_borderline;         /* it costs so nearly the least worth reporting that either answer would do */
    rs_sim_rank_list affected;  /* whom the fault touched, culprits or not */
    struct rs_sim_edge edge;    /* that is slow or stalled; RS_UNKNOWN at an end that is no one rank */
    double slowdown;            /* against the same seed without the fault */
    double total_slowdown;      /* and without jitter, unlike GPUs, a hot expert or a warm-up */
    int64_t lost_ns;
    int64_t onset_ns; /* on the first host's clock; RS_NO_TIME if there from the start */
};

/*
 * Fills in all but the slowdowns and the times, which must be there already. `alone` is NULL, or has for each of
 * several slow ranks the slowdown that it would cause by itself.
 */
void rs_sim_derive_truth(const struct rs_plan *plan, const int32_t *numbers, const double *alone,
                         const struct rs_job *job, struct rs_sim_truth *truth);
/* Adds its members to an open object. */
void rs_sim_put_truth(struct rs_json_writer *json, const struct rs_sim_truth *truth);
void rs_sim_truth_free(struct rs_sim_truth *truth);
