/* The routes whose transfers take longer than those of their like, or than they used to. */
#pragma once

#include "analyse/slow/inquiry.h"

struct rs_slow_route {
    uint32_t route;
    struct rs_stretch stretch;
    double ratio;     /* of the time taken to the time expected */
    double excess_ns; /* in all */
    bool changed;     /* it is measured against its own past */
};

typedef RS_VEC(struct rs_slow_route) rs_slow_routes;

void rs_find_slow_routes(const struct rs_inquiry *inquiry, rs_slow_routes *found);
