/* Goes along one rank's operations, and gives the time that it spent by itself before each: its own time. */
#pragma once

#include "analyse/match.h"

#include <math.h>

#define RS_WALK_RUNNING 16
/* An operation that starts this soon after another ends was queued behind it. */
#define RS_QUEUED_NS (50 * RS_US)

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
    static const uint8_t overlaps[UINT8_MAX + 1] = {[RS_OP_ALL_REDUCE] = RS_OVERLAP_IF_SEEN,
                                                    [RS_OP_REDUCE_SCATTER] = RS_OVERLAP_IF_SEEN,
                                                    [RS_OP_SEND] = RS_OVERLAP_IF_SEEN};
    return overlaps[kind];
}

static inline bool rs_is_queued_behind(int64_t end_ns, int64_t start_ns)
{
    return start_ns - end_ns <= RS_QUEUED_NS && start_ns - end_ns >= -RS_QUEUED_NS;
}

/* Moves on to the start of the next operation. Gives the own time before it, or NaN for the first. */
float rs_walk_reach(struct rs_walk *walk, int64_t start_ns);

static inline void rs_walk_launch(struct rs_walk *walk, int64_t end_ns, enum rs_overlap overlap, uint32_t tag)
{
    size_t place = walk->running_count < RS_WALK_RUNNING ? walk->running_count++ : RS_WALK_RUNNING - 1;
    walk->running[place] = (struct rs_running){.end_ns = end_ns, .tag = tag, .overlap = overlap};
}

/* Reaches and launches a placed operation, on a walk that takes all of its steps so and needs no tags. */
static RS_INLINE float rs_walk_step(struct rs_walk *walk, const struct rs_op *op)
{
    struct rs_running *latest = &walk->running[0];
    if (RS_UNLIKELY(walk->running_count != 1 || latest->end_ns > op->start_ns)) {
        float own = rs_walk_reach(walk, op->start_ns);
        rs_walk_launch(walk, op->end_ns, rs_kind_overlap(op->kind), 0);
        return own;
    }
    /* Usually the rank waited for its latest operation, and nothing else was running. */
    float own = (float)(op->start_ns - latest->end_ns);
    walk->start_ns = op->start_ns;
    latest->end_ns = op->end_ns;
    latest->overlap = rs_kind_overlap(op->kind);
    return own;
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
