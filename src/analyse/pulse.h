/* What each rank of a running job is doing now. */
#pragma once

#include "analyse/match.h"

struct rs_pulse {
    const struct rs_rank *rank;
    double ops_per_second;
    double bus_gbs;             /* while data moves, so waiting does not lower it; NaN if none did */
    double waiting;             /* the share of its time in which it waited for others; NaN if unknown */
    double waiting_caused;      /* the share in which it was the last to arrive and was waited for; NaN if unknown */
    const struct rs_op *oldest; /* in flight, preferring those that have started; or NULL */
    int64_t oldest_ns;          /* its age at the rank's last record */
    int64_t last_heard_ns;      /* on its own clock, or RS_NO_TIME */
};

/* Sums over the recent past of each slot. Zeroed but for `recent_ns`, it is empty. */
struct rs_pulse_meter {
    int64_t recent_ns;
    struct rs_rank_sums *ranks;
};

/* Takes windows in order of time, all with the same slots. */
void rs_pulse_meter_add(struct rs_pulse_meter *meter, const struct rs_match *window);
void rs_pulse_meter_free(struct rs_pulse_meter *meter);
/* One for each slot of `recent`, which has the ranks' last operations and those in flight. The caller frees them. */
struct rs_pulse *rs_pulses_take(const struct rs_pulse_meter *meter, const struct rs_job *recent);
