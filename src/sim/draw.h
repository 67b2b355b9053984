/* The scorecard's jobs: for each kind, a job of any shape in which its fault can occur and be told from the others. */
#pragma once

#include "sim/spec.h"

/* Fails unless rs_sim_job_kinds has that kind. */
bool rs_sim_draw_spec(const char *kind, int64_t seed, struct rs_sim_spec *spec, struct rs_error *error);
