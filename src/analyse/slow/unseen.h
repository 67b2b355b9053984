/*
 * Finds waits that the trace does not show, such as for a barrier on the CPU or an operation without times. They pass
 * for own time, but give themselves away: ranks that were free at very different times all start together.
 */
#pragma once

#include "base/common.h"

/* The range of own time must be this many times that of the starts, and more than the launching of a kernel. */
#define RS_UNSEEN_RATIO 4
#define RS_LEAST_UNSEEN_NS (200 * RS_US)

/* Of one instance. A zeroed one is empty. */
struct rs_ranges {
    int64_t first_start_ns; /* on the common clock */
    int64_t last_start_ns;
    float least_own_ns;
    float most_own_ns;
    bool any;
    bool spoiled; /* some rank had no common clock, or was not held by its previous operation */
};

static inline void rs_ranges_add(struct rs_ranges *ranges, int64_t start_ns, float own_ns)
{
    if (!ranges->any) {
        *ranges = (struct rs_ranges){start_ns, start_ns, own_ns, own_ns, true, ranges->spoiled};
    }
    ranges->first_start_ns = RS_MIN(ranges->first_start_ns, start_ns);
    ranges->last_start_ns = RS_MAX(ranges->last_start_ns, start_ns);
    ranges->least_own_ns = RS_MIN(ranges->least_own_ns, own_ns);
    ranges->most_own_ns = RS_MAX(ranges->most_own_ns, own_ns);
}

/* If so, no rank worked for longer than the least own time. */
static inline bool rs_ranges_hide_a_wait(const struct rs_ranges *ranges)
{
    double starts = (double)ranges->last_start_ns - (double)ranges->first_start_ns;
    return !ranges->spoiled &&
           ranges->most_own_ns - ranges->least_own_ns > RS_UNSEEN_RATIO * starts + RS_LEAST_UNSEEN_NS;
}
