/* Chooses the ranks that a timeline shows. */
#pragma once

#include "analyse/finding.h"

#define RS_MAX_SHOWN_RANKS 64

struct rs_shown_ranks {
    int32_t slots[RS_MAX_SHOWN_RANKS];
    size_t count;
};

/* The finding's own ranks, those in its chain, their partners, then a spread of the rest. `finding` may be NULL. */
struct rs_shown_ranks rs_shown_ranks_choose(const struct rs_job *job, const struct rs_finding *finding);
