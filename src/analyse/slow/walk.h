/* Goes along one rank's operations, and gives the time that it spent by itself before each: its own time. */
#pragma once

#include "analyse/match.h"

#include <math.h>

#define RS_WALK_RUNNING 16
/* An operation that starts this soon after another ends was queued behind it. */
#define RS_QUEUED_NS (50 * RS_US)
/* Stamps are not exact: one that seems to outlast a gap by less than this part of it ended first. */
#define RS_STAMP_SLACK_ONE_IN 64

/* Whether a rank goes on with its work while an operation runs. */
enum rs_overlap {
    RS_OVERLAP_NEVER,
    RS_OVERLAP_IF_SEEN, /* if later operations show that it does */
    RS_OVERLAP_ALWAYS,
};

struct rs_running {
    int64_t end_ns;
    int64_t longest_gap_ns; /* the most own time that it has run through */
    uint32_t tag;           /* the caller's */
    enum rs_overlap overlap;
};

struct rs_walk {
    int64_t start_ns; /* of the latest operation; RS_NO_TIME before the first */
    size_t running_count;
    size_t awaited_count;
    struct rs_running running[RS_WALK_RUNNING];
    uint32_t awaited[RS_WALK_RUNNING]; /* the tags of those that the latest operation had to wait for */
};

/* Gradients are reduced, and activations sent, behind the work; whatever brings data in is waited for. */
static inline enum rs_overlap rs_kind_overlap(uint8_t kind)
{
    bool result_can_wait = kind == RS_OP_ALL_REDUCE || kind == RS_OP_REDUCE_SCATTER || kind == RS_OP_SEND;
    return result_can_wait ? RS_OVERLAP_IF_SEEN : RS_OVERLAP_NEVER;
}

static inline bool rs_is_queued_behind(int64_t end_ns, int64_t start_ns)
{
    return start_ns - end_ns <= RS_QUEUED_NS && start_ns - end_ns >= -RS_QUEUED_NS;
}

static inline bool rs_ran_behind_work(const struct rs_running *running, int64_t gap_ns, int64_t start_ns)
{
    bool ordinary_gap = gap_ns - running->longest_gap_ns <= running->longest_gap_ns / 2;
    bool overlaps = running->overlap == RS_OVERLAP_ALWAYS || (running->overlap == RS_OVERLAP_IF_SEEN && ordinary_gap);
    return overlaps && start_ns - running->end_ns > RS_QUEUED_NS;
}

/* Moves on to the start of the next operation. Gives the own time before it, or NaN for the first. */
static inline float rs_walk_reach(struct rs_walk *walk, int64_t start_ns)
{
    int64_t free_ns = walk->start_ns;
    walk->start_ns = start_ns;
    walk->awaited_count = 0;
    if (RS_UNLIKELY(free_ns == RS_NO_TIME)) {
        return NAN;
    }
    int64_t gap_ns = start_ns - free_ns;
    size_t kept = 0;
    for (size_t i = 0; i < walk->running_count; i++) {
        const struct rs_running *running = &walk->running[i];
        if (running->end_ns - start_ns > gap_ns / RS_STAMP_SLACK_ONE_IN) {
            walk->running[kept++] = *running;
        } else if (!rs_ran_behind_work(running, gap_ns, start_ns)) {
            free_ns = RS_MAX(free_ns, running->end_ns);
            walk->awaited[walk->awaited_count++] = running->tag;
        }
    }
    walk->running_count = kept;
    for (size_t i = 0; i < kept; i++) {
        walk->running[i].longest_gap_ns = RS_MAX(walk->running[i].longest_gap_ns, start_ns - free_ns);
    }
    return (float)(start_ns - free_ns);
}

static inline void rs_walk_launch(struct rs_walk *walk, int64_t end_ns, enum rs_overlap overlap, uint32_t tag)
{
    size_t place = walk->running_count < RS_WALK_RUNNING ? walk->running_count++ : RS_WALK_RUNNING - 1;
    walk->running[place] = (struct rs_running){.end_ns = end_ns, .tag = tag, .overlap = overlap};
}

/* The groups through which an operation meets other ranks: its own, or else its children's. Some may be RS_NO_GROUP. */
struct rs_op_links {
    const uint32_t *groups;
    const struct rs_child *children; /* one for each, or NULL */
    uint32_t count;
};

static inline struct rs_op_links rs_op_links(const struct rs_match *match, int32_t slot, const struct rs_rank *rank,
                                             size_t op)
{
    const uint32_t *own = &match->op_groups[slot][op];
    uint32_t detail = rank->ops.items[op].detail;
    if (RS_LIKELY(*own != RS_NO_GROUP || detail == 0) || rank->details.items[detail - 1].child_count == 0) {
        return (struct rs_op_links){own, NULL, 1};
    }
    const struct rs_stored_detail *stored = &rank->details.items[detail - 1];
    return (struct rs_op_links){&match->child_groups[slot][stored->first_child],
                                &rank->children.items[stored->first_child], stored->child_count};
}
