/* Comparisons on several keys, for qsort. */
#pragma once

#include "base/common.h"

/* The first of an array of RS_COMPARE() results that is not zero. */
#define RS_FIRST_ORDER(orders) rs_first_order(orders, RS_COUNT_OF(orders))

static inline int rs_first_order(const int *orders, size_t count)
{
    size_t at = 0;
    while (at + 1 < count && orders[at] == 0) {
        at++;
    }
    return orders[at];
}
