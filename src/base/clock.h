/* The host's clocks, in nanoseconds. */
#pragma once

#include "base/common.h"

#include <errno.h>
#include <time.h>

static inline int64_t rs_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * RS_SECOND + now.tv_nsec;
}

static inline int64_t rs_monotonic_ns(void)
{
    return rs_clock_ns(CLOCK_MONOTONIC);
}

static inline int64_t rs_unix_ns(void)
{
    return rs_clock_ns(CLOCK_REALTIME);
}

static inline struct timespec rs_timespec(int64_t ns)
{
    return (struct timespec){.tv_sec = ns / RS_SECOND, .tv_nsec = ns % RS_SECOND};
}

static inline void rs_sleep_until(int64_t monotonic_ns)
{
    struct timespec due = rs_timespec(monotonic_ns);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL) == EINTR) {
    }
}

static inline void rs_sleep_ns(int64_t ns)
{
    rs_sleep_until(rs_monotonic_ns() + ns);
}
