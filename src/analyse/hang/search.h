/* Follows the waiting to where it ends, and reports what is proven there. */
#pragma once

#include "analyse/finding.h"
#include "analyse/hang/waits.h"

/* Why a search gave no finding. Its strings are interned phrases, or NULL. */
struct rs_search_result {
    const char *unjudged;
    const char *note;
    rs_rank_set suspects; /* the caller frees them */
};

/* Appends the findings. */
struct rs_search_result rs_search_waits(const struct rs_waits *waits, rs_findings *findings);
