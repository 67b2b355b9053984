/* One window, while it is being reduced. */
#pragma once

#include "analyse/slow/summary.h"

#include <math.h>

enum rs_evidence {
    RS_EVIDENCE_TIMES,
    RS_EVIDENCE_DURATION,
    RS_EVIDENCE_ENQUEUE,
};

/* What the members of a sync are compared by. Each is since the communicator last met. */
enum rs_quantity {
    RS_OWN,      /* in nanoseconds */
    RS_WAITED,   /* likewise */
    RS_RECEIVED, /* in bytes, for an all-to-all; 0 if unknown */
    RS_QUANTITIES
};

/* A rank's arrival at a sync: a collective that no member can finish before all have started it. */
struct rs_arrival {
    uint32_t cohort; /* at first, the sync's number */
    uint32_t calls;  /* equal on members that made the same calls since the last one */
    uint32_t op;
    uint16_t comm; /* as in rs_op */
    uint8_t evidence;
    bool is_all_to_all;
    float values[RS_QUANTITIES];
};

static inline void rs_arrival_fetch_ahead(const struct rs_arrival *arrival)
{
    const size_t arrivals_ahead = 64;
    rs_fetch_ahead(arrival, arrivals_ahead * sizeof *arrival);
}

#define RS_SIZE_CLASS_BITS 2 /* four classes to a doubling */

static inline uint16_t rs_size_class(int64_t bytes)
{
    if (bytes <= 0) {
        return bytes == 0;
    }
    int top = 63 - __builtin_clzll((uint64_t)bytes << RS_SIZE_CLASS_BITS);
    return (uint16_t)((top << RS_SIZE_CLASS_BITS) +
                      (((uint64_t)bytes << RS_SIZE_CLASS_BITS) >> (top - RS_SIZE_CLASS_BITS)));
}

/* The least of a class of known sizes. */
static inline double rs_size_class_bytes(uint16_t size_class)
{
    const int classes = 1 << RS_SIZE_CLASS_BITS;
    return ldexp(classes + size_class % classes, size_class / classes - 1 - 2 * RS_SIZE_CLASS_BITS);
}

/* What the last member to arrive recorded of an instance. */
struct rs_transfer_sample {
    int64_t ns; /* on the common clock; 0 if no member is timed */
    uint16_t size_class;
    uint16_t method;
    uint16_t call; /* 0 if its time is not that of a transfer */
    bool is_on_host;
};

/* What the passes ask of an instance for each member, worked out once. */
struct rs_instance_traits {
    uint32_t call_hash; /* of a collective's kind and size; 0 if it has a root, which is often one rank's errand */
    uint32_t sync;      /* its number among the window's syncs, if it is one */
    bool is_first_use;  /* of its track */
    bool is_plain_sync; /* and not a first use or an all-to-all, with times from every member that joined */
};

struct rs_window {
    struct rs_summary *summary;
    const struct rs_match *match;
    const int64_t *link_excess_ns; /* as given to rs_summary_add() */
    uint32_t first_instance;       /* of the window, in the current graph */
    uint32_t *tracks;              /* by track of the match: its place in the summary */
    bool *is_new;                  /* likewise: no earlier window had it */
    uint32_t *first_syncs;         /* likewise: the number of its first instance, if they are syncs */
    uint32_t sync_count;
    struct rs_instance_traits *traits; /* by instance */

    /* For instances that do not synchronise. */
    int64_t *last_starts; /* by instance, on the common clock; NULL if there are no such instances */
    bool sends_buffer;    /* a send can end before its receive starts */
    bool *lacks_pairs;    /* by slot: some of its sends or receives are missing, and no gap says when */

    bool *may_overlap; /* by call, during the account */
    struct rs_arrival *arrivals;
    size_t *first_arrival; /* by slot */
    size_t *arrival_counts;
    struct rs_transfer_sample *transfers; /* by instance */
};

struct rs_window rs_window_open(struct rs_summary *summary, const struct rs_match *match,
                                const int64_t *link_excess_ns);
/* Makes the summary's series reach its end. The clocks must have been fitted. */
void rs_window_cover_time(const struct rs_window *window);
void rs_window_close(struct rs_window *window);

/* The passes, in order. Each has a file of its own. */
void rs_window_note_steps(const struct rs_window *window);
void rs_window_find_last_starts(struct rs_window *window);
void rs_window_account(struct rs_window *window);
void rs_window_note_activities(const struct rs_window *window);
void rs_window_charge(struct rs_window *window);
void rs_window_tally_transfers(const struct rs_window *window);

/* The instances through which an operation meets other ranks: its own, or else its children's. Some may be
 * RS_NO_INSTANCE. */
struct rs_op_instances {
    const uint32_t *instances;
    const struct rs_child *children; /* one for each, or NULL */
    uint32_t count;
};

static inline struct rs_op_instances rs_op_instances(const struct rs_match *match, int32_t slot, size_t op)
{
    const struct rs_rank *rank = match->job->ranks.items[slot];
    const uint32_t *own = &match->op_instances[slot][op];
    uint32_t detail = rank->ops.items[op].detail;
    if (RS_LIKELY(*own != RS_NO_INSTANCE || detail == 0) || rank->details.items[detail - 1].child_count == 0) {
        return (struct rs_op_instances){own, NULL, 1};
    }
    const struct rs_stored_detail *stored = &rank->details.items[detail - 1];
    return (struct rs_op_instances){&match->child_instances[slot][stored->first_child],
                                    &rank->children.items[stored->first_child], stored->child_count};
}

/* Operations with no time at all sort first, though they are mostly the last, and unfinished. The rank has some. */
static inline size_t rs_first_timed_place(const struct rs_rank *rank)
{
    size_t place = 0;
    while (place + 1 < rank->ops.count && rs_op_time(&rank->ops.items[place]) == RS_NO_TIME) {
        place++;
    }
    return place;
}

/* On the common clock: its end, which members agree on best. Undated operations are spaced evenly, in order. */
static inline int64_t rs_window_time(const struct rs_window *window, int32_t slot, size_t place)
{
    const struct rs_rank *rank = window->match->job->ranks.items[slot];
    const struct rs_op *op = &rank->ops.items[place];
    if (RS_UNLIKELY(!rs_op_is_dated(op))) {
        return window->summary->is_undated ? (window->summary->ranks[slot].ops + (int64_t)place) * RS_MS : RS_NO_TIME;
    }
    int64_t untimed_ns = op->enqueue_ns != RS_NO_TIME ? op->enqueue_ns : rs_op_time(op);
    return rs_common_time(&window->summary->clocks[slot], rs_op_is_timed(op) ? op->end_ns : untimed_ns);
}
