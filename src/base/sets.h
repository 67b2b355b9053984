/* Disjoint sets of the numbers from 0, as an array of parents. A set's root is its least member. */
#pragma once

#include "base/alloc.h"

/* Each number in a set of its own. The caller frees it. */
static inline int32_t *rs_sets_new(size_t count)
{
    int32_t *parents = rs_alloc(count, sizeof *parents);
    for (size_t i = 0; i < count; i++) {
        parents[i] = (int32_t)i;
    }
    return parents;
}

static inline int32_t rs_sets_root(int32_t *parents, int32_t item)
{
    while (parents[item] != item) {
        parents[item] = parents[parents[item]];
        item = parents[item];
    }
    return item;
}

static inline void rs_sets_unite(int32_t *parents, int32_t a, int32_t b)
{
    a = rs_sets_root(parents, a);
    b = rs_sets_root(parents, b);
    parents[RS_MAX(a, b)] = RS_MIN(a, b);
}
