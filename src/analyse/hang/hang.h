/* Finds why a job has stopped, from who waits for whom when its records end. No common clock is needed. */
#pragma once

#include "analyse/hang/result.h"
#include "analyse/match.h"

/* Appends the findings. The match is of the job's last window. */
struct rs_hang_result rs_find_hangs(const struct rs_match *match, int64_t hang_after_ns, rs_findings *findings);
