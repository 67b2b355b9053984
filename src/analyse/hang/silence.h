/* A job in which nobody waits or calls anything. It may be hung outside communication, or have nothing to do. */
#pragma once

#include "analyse/finding.h"

/* For a job with nothing unfinished. Appends a `silent` finding, and adds any ranks that are gone to `suspects`. */
void rs_find_silence(const struct rs_job *job, int64_t hang_after_ns, rs_findings *findings, rs_rank_set *suspects);
