/* What the search for a hang has to say besides its findings. */
#pragma once

#include "analyse/finding.h"

/* Its strings are interned, or NULL. The caller frees `suspects`. */
struct rs_hang_result {
    const char *unjudged; /* why a job that stopped or failed has no finding, as a phrase; it rules out `healthy` */
    const char *advice;   /* a sentence that goes with `unjudged` */
    const char *note;     /* a phrase for the coverage */
    rs_rank_set suspects; /* these go with any verdict */
};
