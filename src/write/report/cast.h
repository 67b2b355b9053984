/* Chooses the ranks that a timeline shows. */
#pragma once

#include "analyse/finding.h"

#define RS_MAX_CAST 64

struct rs_cast {
    int32_t slots[RS_MAX_CAST];
    size_t count;
};

/* The finding's own ranks, those in its chain, their partners, then a spread of the rest. `finding` may be NULL. */
struct rs_cast rs_cast_choose(const struct rs_job *job, const struct rs_finding *finding);
