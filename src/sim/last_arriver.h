/* The usual rule for blame, which the scorecard sets beside `why`. It shares no code with the analysis. */
#pragma once

#include "sim/truth.h"

/*
 * Whoever is missing from the oldest operation that has been stuck for a minute, or else whoever came last to
 * collectives most often, if that is over twice the mean. The job must be sealed.
 */
rs_sim_rank_list rs_last_arrivers(const struct rs_job *job);
