/* What each rank of a running job is doing now. */
#pragma once

#include "analyse/match.h"

struct rs_pulse {
    const struct rs_rank *rank;
    double ops_per_second;
    double bus_gbs;             /* while data moves, so waiting does not lower it; NaN if none did */
    double waiting;             /* the share of its time in which it waited for others; NaN if unknown */
    const struct rs_op *oldest; /* in flight, preferring those that have started; or NULL */
    int64_t oldest_ns;          /* its age at the rank's last record */
    int64_t last_heard_ns;      /* on its own clock, or RS_NO_TIME */
};

/* One for each slot, over the `recent_ns` up to the rank's last record. The caller frees them. */
struct rs_pulse *rs_pulses_take(const struct rs_match *match, int64_t recent_ns);
