/*
 * Maps one GPU's stamps to host time. A stamp is always noticed after it was taken, so the least difference seen
 * is the best offset. NVIDIA's stamps are nanoseconds; AMD's are ticks, at a rate that is fitted.
 */
#pragma once

#include "base/common.h"

/* An offset may rise by one part in this many, which is more than two crystals drift apart. */
#define RS_DRIFT_DIVISOR 10000

struct rs_gpu_clock {
    bool has_samples;
    bool rate_is_known;
    bool rate_is_final;
    bool last_was_too_early;
    double ns_per_tick;
    uint64_t first_stamp;
    int64_t first_ns;
    uint64_t latest_stamp;
    int64_t latest_ns;
    int64_t offset_ns; /* the host time of first_stamp */
    int64_t relaxed_at_ns;
};

void rs_gpu_clock_observe(struct rs_gpu_clock *clock, uint64_t stamp, int64_t noticed_ns);
/* After a round of observations. */
void rs_gpu_clock_fit_rate(struct rs_gpu_clock *clock);
/* Forgets the offset, which a wild stamp has spoilt, and starts from this observation. */
void rs_gpu_clock_restart(struct rs_gpu_clock *clock, uint64_t stamp, int64_t noticed_ns);

static inline int64_t rs_gpu_clock_span(const struct rs_gpu_clock *clock, int64_t ticks)
{
    /* Whatever the stamps, sums of these and a Unix time stay within the format's limits. */
    const double limit = 0x1p59;
    double ns = (double)ticks * clock->ns_per_tick;
    return (int64_t)(ns > limit ? limit : RS_MAX(ns, -limit));
}

static inline int64_t rs_gpu_clock_to_host(const struct rs_gpu_clock *clock, uint64_t stamp)
{
    return clock->offset_ns + rs_gpu_clock_span(clock, (int64_t)(stamp - clock->first_stamp));
}
