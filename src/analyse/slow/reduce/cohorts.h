/* The members of a sync that made the same calls since the last one, and what is usual among them. */
#pragma once

#include "analyse/slow/reduce/window.h"

#define RS_NO_COHORT UINT32_MAX

struct rs_cohort {
    float usual[RS_QUANTITIES]; /* the mean without the two extremes, which is the median of three or four */
    float least_waited_ns;
    float scale; /* 2 for two members, so that each is set against the other; 0 for one; else 1 */
    uint32_t bin;
};

/* Gives the window's cohorts, which the caller frees, and points each arrival at its own or at RS_NO_COHORT. */
struct rs_cohort *rs_window_find_cohorts(const struct rs_window *window);

static inline float rs_excess(const struct rs_cohort *cohort, const struct rs_arrival *arrival,
                              enum rs_quantity quantity)
{
    return cohort->scale * (arrival->values[quantity] - cohort->usual[quantity]);
}
