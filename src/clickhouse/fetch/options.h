/* What the ClickHouse source fetches, and how. */
#pragma once

#include "read/formats.h"

struct rs_ch_source_options {
    const struct rs_format *only; /* or NULL */
    bool bounds_samples;          /* as in rs_read_options */
    bool skims;                   /* only a part of the time will be wanted */
    /* It is polled again and again. Without a job in the URL it has all that were shipped lately. */
    bool follows;
    int64_t window_ns; /* a follower may want this much of the past, if that is more than usual */
    bool waits;        /* for a server that is down or has no tables yet, and for hosts that are late */
};
