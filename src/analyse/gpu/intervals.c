#include "analyse/gpu/intervals.h"

#define MOVES_EACH 8

static int by_start(const void *a, const void *b)
{
    return RS_COMPARE(((const struct rs_interval *)a)->from_ns, ((const struct rs_interval *)b)->from_ns);
}

/* `next` must not start before the set's last. It may lie in the set's own memory. */
static void append(rs_intervals *set, struct rs_interval next)
{
    struct rs_interval *last = set->count > 0 ? RS_VEC_LAST(set) : NULL;
    if (last != NULL && next.from_ns <= last->to_ns) {
        last->to_ns = RS_MAX(last->to_ns, next.to_ns);
    } else {
        next.before_ns = last != NULL ? last->before_ns + (last->to_ns - last->from_ns) : 0;
        RS_VEC_PUSH(set, next);
    }
}

/* Kernels come nearly in order, which suits insertion sort. Gives up, with false, if these do not. */
static bool sort_by_insertion(rs_intervals *set)
{
    size_t moves = 0;
    for (size_t i = 1; i < set->count && moves <= MOVES_EACH * set->count; i++) {
        struct rs_interval moved = set->items[i];
        size_t at = i;
        for (; at > 0 && set->items[at - 1].from_ns > moved.from_ns; at--) {
            set->items[at] = set->items[at - 1];
        }
        set->items[at] = moved;
        moves += i - at;
    }
    return moves <= MOVES_EACH * set->count;
}

void rs_intervals_merge(rs_intervals *set)
{
    size_t count = set->count;
    if (!sort_by_insertion(set)) {
        RS_VEC_SORT(set, by_start);
    }
    set->count = 0;
    for (size_t i = 0; i < count; i++) {
        append(set, set->items[i]);
    }
}

rs_intervals rs_intervals_union(const rs_intervals *a, const rs_intervals *b)
{
    rs_intervals both = {0};
    RS_VEC_RESERVE(&both, a->count + b->count);
    for (size_t i = 0, j = 0; i < a->count || j < b->count;) {
        bool from_a = j == b->count || (i < a->count && a->items[i].from_ns <= b->items[j].from_ns);
        append(&both, from_a ? a->items[i++] : b->items[j++]);
    }
    return both;
}

rs_intervals rs_intervals_gaps(const rs_intervals *set, int64_t shortest_ns)
{
    rs_intervals gaps = {0};
    for (size_t i = 1; i < set->count; i++) {
        if (set->items[i].from_ns - set->items[i - 1].to_ns >= shortest_ns) {
            append(&gaps, (struct rs_interval){set->items[i - 1].to_ns, set->items[i].from_ns});
        }
    }
    return gaps;
}

static int64_t cover_until(const rs_intervals *set, int64_t ns)
{
    size_t low = 0;
    size_t high = set->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set->items[middle].from_ns < ns) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    const struct rs_interval *last = low > 0 ? &set->items[low - 1] : NULL;
    return last != NULL ? last->before_ns + (RS_MIN(ns, last->to_ns) - last->from_ns) : 0;
}

int64_t rs_intervals_cover(const rs_intervals *set, int64_t from_ns, int64_t to_ns)
{
    return from_ns < to_ns ? cover_until(set, to_ns) - cover_until(set, from_ns) : 0;
}
