/* One simulated job, with the truth and the answer. */
#pragma once

#include "analyse/diagnose.h"
#include "sim/sim.h"

struct trial {
    struct rs_sim_spec spec;
    struct rs_sim_truth truth;
    struct rs_diagnosis answer;
    rs_sim_rank_list last_arrivers;
};

/* False for a job that has no one right answer. It must be freed either way. */
bool run_trial(struct trial *trial, struct rs_sim_spec spec, bool with_rival);
void free_trial(struct trial *trial);

/* Whether the verdict and the culprits are right. */
bool is_exact(const struct trial *trial);
bool has_right_kind(const struct trial *trial);
/* Prints how to make the job again, with `guise` as further options, and what was expected and answered. */
void describe_trial(const struct trial *trial, const char *guise);

bool contains(const int32_t *ranks, size_t count, int32_t rank);
