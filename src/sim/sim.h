/* Simulated training jobs with a known fault. The same spec always gives the same job. */
#pragma once

#include "sim/truth.h"

/* Fills an empty job and seals it. Fails if the spec makes no sense. */
bool rs_simulate(const struct rs_sim_spec *spec, struct rs_job *job, struct rs_sim_truth *truth,
                 struct rs_error *error);
