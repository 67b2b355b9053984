/* When each group was complete, as seen from each member, and whether that member had to wait for it. */
#pragma once

#include "analyse/slow/walk.h"
#include "analyse/slow/window.h"

struct rs_arrivals {
    const struct rs_window *window;
    int64_t *last_ns;  /* by group that does not synchronise: the last start that matters, on the common clock */
    bool sends_buffer; /* a send can end before its receive starts */
};

struct rs_arrival {
    double lead_ns; /* from the member's start to when the group was complete */
    bool waits;     /* it may have to wait for others */
};

void rs_arrivals_find(struct rs_arrivals *arrivals, const struct rs_window *window);
void rs_arrivals_free(struct rs_arrivals *arrivals);
/* For a placed operation, and one of its groups that does not synchronise. */
struct rs_arrival rs_arrival_by_clock(const struct rs_arrivals *arrivals, int32_t slot, const struct rs_op *op,
                                      uint32_t group);

static inline struct rs_arrival rs_arrival_at(const struct rs_arrivals *arrivals, int32_t slot, const struct rs_op *op,
                                              uint32_t place)
{
    const struct rs_match *match = arrivals->window->match;
    const struct rs_group *group = &match->groups.items[place];
    if (group->timed < 2) {
        return (struct rs_arrival){0};
    }
    if (!rs_group_track(match, group)->synchronises) {
        return rs_arrival_by_clock(arrivals, slot, op, place);
    }
    return (struct rs_arrival){(double)(op->end_ns - op->start_ns - group->shortest_ns), true};
}
