/* Finds why a job has stopped, from who waits for whom when its records end. No common clock is needed. */
#pragma once

#include "analyse/finding.h"
#include "analyse/match.h"

/* Each is an interned phrase, or NULL. */
struct rs_hang_result {
    const char *unjudged; /* why a wait that looks like a hang has no finding */
    const char *note;
};

/* Appends the findings. The match is of the job's last window. */
struct rs_hang_result rs_find_hangs(const struct rs_match *match, int64_t hang_after_ns, rs_findings *findings);
