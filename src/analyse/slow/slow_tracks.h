/* The tracks whose transfers take longer than those of their like, or than they used to. */
#pragma once

#include "analyse/slow/judge.h"

struct rs_slow_track {
    uint32_t track;
    struct rs_stretch stretch;
    double ratio;     /* of the time taken to the time expected */
    double excess_ns; /* in all */
    bool changed;     /* it is measured against its own past */
};

typedef RS_VEC(struct rs_slow_track) rs_slow_tracks;

rs_slow_tracks rs_find_slow_tracks(const struct rs_judge *judge);
