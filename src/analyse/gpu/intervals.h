/* A set of stretches of time, which says quickly how much of any other stretch it covers. A zeroed one is empty. */
#pragma once

#include "base/vec.h"

struct rs_interval {
    int64_t from_ns;
    int64_t to_ns;
    int64_t before_ns; /* the length of all earlier ones, once they are merged */
};

typedef RS_VEC(struct rs_interval) rs_intervals;

static inline void rs_intervals_add(rs_intervals *set, int64_t from_ns, int64_t to_ns)
{
    RS_VEC_PUSH(set, (struct rs_interval){from_ns, to_ns});
}

/* Sorts them, and joins those that touch. The rest of the functions need merged sets. */
void rs_intervals_merge(rs_intervals *set);
/* The caller frees each of these two. */
rs_intervals rs_intervals_union(const rs_intervals *a, const rs_intervals *b);
rs_intervals rs_intervals_gaps(const rs_intervals *set, int64_t shortest_ns);
int64_t rs_intervals_cover(const rs_intervals *set, int64_t from_ns, int64_t to_ns);
