/* Finds why a job has stopped, from who waits for whom when its records end. No common clock is needed. */
#pragma once

#include "analyse/finding.h"
#include "analyse/match.h"

/* Its strings are interned, or NULL. The caller frees `suspects`. */
struct rs_hang_result {
    const char *unjudged; /* why a job that stopped or failed has no finding, as a phrase; it rules out `healthy` */
    const char *advice;   /* a sentence that goes with `unjudged` */
    const char *note;     /* a phrase for the coverage */
    rs_rank_set suspects; /* these go with any verdict */
};

/* Appends the findings. The match is of the job's last window. */
struct rs_hang_result rs_find_hangs(const struct rs_match *match, int64_t hang_after_ns, rs_findings *findings);
