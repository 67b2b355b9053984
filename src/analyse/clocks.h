/* Puts the ranks on one clock, that of the lowest rank that each is tied to, using members that end together. */
#pragma once

#include "analyse/match.h"

/* How far a rank's clock is ahead of the common one. A zeroed one changes nothing. */
struct rs_clock {
    int64_t at_ns; /* on the rank's own clock */
    int64_t offset_ns;
    double drift;     /* nanoseconds gained per nanosecond */
    int64_t error_ns; /* how closely the ends then agree */
    bool aligned;     /* false if nothing ties it to another rank */
};

/* One for each slot; the caller frees them. An offset or drift that is within the noise is left at zero. */
struct rs_clock *rs_clocks_fit(const struct rs_match *match);
/* For a later window. A rank that it ties to no lower one keeps its clock, so the common clock does not jump. */
void rs_clocks_refit(struct rs_clock *clocks, const struct rs_match *match);

/* RS_NO_TIME stays as it is. */
static inline int64_t rs_common_time(const struct rs_clock *clock, int64_t ns)
{
    if (ns == RS_NO_TIME) {
        return ns;
    }
    return ns - clock->offset_ns - (int64_t)(clock->drift * ((double)ns - (double)clock->at_ns));
}
