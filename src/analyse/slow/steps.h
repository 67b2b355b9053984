/* A job's steps: those that it marks, or else the repeating pattern of one rank's operations. */
#pragma once

#include "analyse/slow/summary.h"

/* The caller frees the starts. A server has none, and nor has a job in which no operation recurs. */
struct rs_steps rs_find_steps(const struct rs_summary *summary);
