/* Turns what happened into what was recorded: identities, endings, lost records and each host's own clock. */
#pragma once

#include "sim/engine.h"

/* The global rank under which each is recorded. The caller frees it. */
int32_t *rs_sim_numbering(const struct rs_sim_spec *spec);
/* Takes the job as the engine left it, and seals it. */
void rs_sim_observe(const struct rs_plan *plan, const struct rs_sim_outcome *outcome, const int32_t *numbers,
                    struct rs_job *job);
