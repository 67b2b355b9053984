/*
 * One window, measured. A use is one rank's part in a track. A lane is the uses that correspond across the ranks of a
 * role, such as every replica's tensor-parallel all-reduce. An instance is one sequence number of a lane: the same
 * point in the program on all those ranks, before which they should all have spent the same own time.
 */
#pragma once

#include "analyse/clocks.h"
#include "analyse/slow/ledger.h"

#define RS_NO_INSTANCE UINT32_MAX

/* What the ranks do while an instance runs. */
enum rs_conduct {
    RS_CONDUCT_WAIT,
    RS_CONDUCT_WORK_ON,    /* but start no other operation meanwhile */
    RS_CONDUCT_ASIDE,      /* they work on, through operations of other communicators */
    RS_CONDUCT_LAST_ASIDE, /* likewise, and then they wait for it */
};

struct rs_use {
    uint32_t track;
    uint32_t route;
    uint32_t last_group; /* while the rank is measured: the latest that it joined, and with which operation */
    uint32_t last_op;
    uint64_t methods;
    uint32_t lane;
    uint32_t to_instance; /* added to a group's place, with wrap-around, gives its instance */
};

struct rs_lane {
    uint64_t name; /* the same in every window */
    int32_t role;
    int32_t ranks;
    bool shared; /* by nearly all of the role; own time before other lanes counts towards the next that is */
    uint8_t kind;
    int64_t lowest_seq;
    uint32_t longest_track;
    uint32_t first_instance;
    uint32_t instance_count;
};

/* What the last member to arrive recorded of a group. */
struct rs_transfer_sample {
    int64_t ns; /* on the common clock */
    uint16_t size_class;
    uint16_t method;
    bool measured;
};

struct rs_window {
    const struct rs_match *match;
    const int64_t *link_excess_ns; /* as given to rs_slow_add() */
    const struct rs_clock *clocks;

    /* By operation, all ranks end to end. */
    size_t *first_op;             /* by slot */
    float *own;                   /* NaN where it is unknown or includes connection set-up */
    uint32_t *instances;          /* or RS_NO_INSTANCE; a place in `uses` until the lanes are known */
    RS_VEC(uint32_t) first_links; /* for each of them that joins through its children: the first of those groups */

    RS_VEC(struct rs_use) uses;
    size_t *first_use; /* by slot, with one more at the end */
    RS_VEC(struct rs_lane) lanes;
    uint32_t instance_count;
    int64_t *instance_ns; /* on the common clock */
    uint8_t *conducts;    /* by instance */

    uint32_t *routes;                     /* by track; RS_NO_ROUTE for the parts of an all-to-all */
    struct rs_transfer_sample *transfers; /* by group */
    int64_t judged_ns;
    bool has_bare_durations; /* so own time is known only relative to other ranks', and nothing can be replayed */
};

/* The steps, in order. Each has a file of its own. */
void rs_window_measure(struct rs_window *window, struct rs_ledger *ledger);
void rs_window_find_lanes(struct rs_window *window, const struct rs_ledger *ledger);
void rs_window_find_overlap(struct rs_window *window, const struct rs_ledger *ledger);
void rs_window_set_aside(struct rs_window *window);
void rs_window_compare(struct rs_window *window, struct rs_ledger *ledger);
void rs_window_tally_transfers(const struct rs_window *window, struct rs_ledger *ledger);

static inline enum rs_conduct rs_window_conduct(const struct rs_window *window, uint32_t instance)
{
    return instance == RS_NO_INSTANCE ? RS_CONDUCT_WAIT : window->conducts[instance];
}

static inline bool rs_window_is_aside(const struct rs_window *window, uint32_t instance)
{
    return rs_window_conduct(window, instance) >= RS_CONDUCT_ASIDE;
}

static inline int64_t rs_window_link_excess(const struct rs_window *window, size_t group)
{
    int64_t transfer_ns = window->match->groups.items[group].shortest_ns;
    return window->link_excess_ns == NULL ? 0 : RS_MIN(window->link_excess_ns[group], transfer_ns);
}

/* When an operation ended, which its members agree on better than the start, on the common clock. Bare durations are
 * spaced evenly, in order. */
static inline int64_t rs_window_time(const struct rs_window *window, int32_t slot, const struct rs_rank *rank,
                                     size_t op)
{
    const struct rs_op *timed = &rank->ops.items[op];
    if (RS_UNLIKELY(timed->flags & RS_FLAG_DURATION_ONLY) && !rs_op_is_dated(timed)) {
        return (int64_t)(rank->earlier_ops + op) * RS_MS;
    }
    return rs_common_time(&window->clocks[slot], timed->end_ns);
}
