/* Comparisons for qsort and bsearch: of plain numbers, and on several keys. */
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

static inline int rs_ascending_int32(const void *a, const void *b)
{
    return RS_COMPARE(*(const int32_t *)a, *(const int32_t *)b);
}

static inline int rs_ascending_uint32(const void *a, const void *b)
{
    return RS_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static inline int rs_ascending_int64(const void *a, const void *b)
{
    return RS_COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}
