/* The usual way to find a culprit, which the scorecard sets beside ours. */
#pragma once

#include "sim/truth.h"

void apply_last_arriver_rule(const struct rs_job *job, rs_sim_rank_list *named);
