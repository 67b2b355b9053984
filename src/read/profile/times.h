/* The times of profiles, which seldom count from 1970 by themselves. */
#pragma once

#include "model/rank.h"

/* Early in 2001. A later time is already counted from the Unix epoch, whatever base its file states. */
#define RS_EARLIEST_UNIX_NS (1000000000 * RS_SECOND)

static inline int64_t rs_add_base(int64_t ns, int64_t base_ns)
{
    return ns == RS_NO_TIME ? ns : RS_MIN(ns + base_ns, RS_MAX_TIME - 1);
}

/* Adds to every time that a profile gives a rank. */
void rs_profile_shift_times(struct rs_rank *rank, int64_t base_ns);
