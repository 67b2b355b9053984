/*
 * Joins the ranks' operations: collectives on (communicator, kind, seq), sends with receives on (communicator, sender,
 * receiver, seq). Members that synchronise end together, so the shortest duration is the transfer and the rest of each
 * member's is waiting. None of this needs a common clock. A match holds until its job is changed or sealed again.
 */
#pragma once

#include "model/job.h"

#define RS_NO_GROUP UINT32_MAX
#define RS_NO_CHILD UINT32_MAX

/* The operations that share a run of sequence numbers: one kind on a communicator, or one direction of a pair. */
struct rs_track {
    uint32_t comm;     /* a place in the job's communicators */
    uint8_t kind;      /* RS_OP_SEND for a pair */
    bool synchronises; /* no member can finish before all have started; never true of a pair */
    int32_t size;      /* the members of each group, with or without a record */
    int32_t sender;    /* slots, for a pair; negative for an end that left no record */
    int32_t receiver;
    uint32_t first_group; /* its groups are consecutive, in order of seq */
    uint32_t group_count;
};

/* One operation, across its members. Where sequence numbers were skipped a group may have none. */
struct rs_group {
    int64_t seq;
    int64_t shortest_ns; /* of the timed members */
    int64_t longest_ns;
    uint32_t track;
    int32_t joined;
    int32_t timed;         /* the members that finished and whose times can be trusted */
    int32_t shortest_slot; /* RS_UNKNOWN if none is timed */
};

/* One rank's part in a group. */
struct rs_part {
    int32_t slot;
    uint32_t op;    /* a place in the rank's operations */
    uint32_t child; /* a place in the rank's children, or RS_NO_CHILD if the operation itself is the member */
};

struct rs_match {
    const struct rs_job *job;
    RS_VEC(struct rs_track) tracks;
    RS_VEC(struct rs_group) groups;
    uint32_t **op_groups;    /* [slot][place in the rank's operations]: a place in `groups`, or RS_NO_GROUP */
    uint32_t **child_groups; /* [slot][place in the rank's children], likewise; only RS_CHILD_PEER joins */
    int64_t matched;         /* collectives joined across all their members */
    int64_t unjoined;        /* operations that lack a communicator, sequence number or peer, or repeat a number */

    uint32_t *storage;
    struct rs_part *parts; /* these two are NULL until rs_match_list_parts() */
    uint32_t *first_part;
};

/* The job must be sealed. */
void rs_match_build(struct rs_match *match, const struct rs_job *job);
void rs_match_free(struct rs_match *match);
/* Makes rs_match_parts() usable, at the cost of another pass. A second call does nothing. */
void rs_match_list_parts(struct rs_match *match);

/* The group's `joined` members, in order of slot. */
static inline const struct rs_part *rs_match_parts(const struct rs_match *match, const struct rs_group *group)
{
    return &match->parts[match->first_part[group - match->groups.items]];
}

/* NULL if the operation joined nothing, or joins only through its children. */
static inline const struct rs_group *rs_match_group(const struct rs_match *match, int32_t slot, size_t op)
{
    uint32_t group = match->op_groups[slot][op];
    return group == RS_NO_GROUP ? NULL : &match->groups.items[group];
}

/* A rank meets a track's groups one after another. */
static inline void rs_group_fetch_ahead(const struct rs_group *group)
{
    const size_t groups_ahead = 8;
    rs_fetch_ahead(group, groups_ahead * sizeof *group);
}

static inline const struct rs_track *rs_group_track(const struct rs_match *match, const struct rs_group *group)
{
    return &match->tracks.items[group->track];
}

/* How many of a collective's members are not left out by the job's selection. */
static inline int32_t rs_track_selected(const struct rs_match *match, const struct rs_track *track)
{
    return track->size - match->job->comms.items[track->comm].left_out;
}

/* Tells a track from all others, in any window of its job. */
static inline struct rs_key rs_track_key(const struct rs_track *track)
{
    return (struct rs_key){(uint64_t)track->comm << 8 | track->kind,
                           (uint64_t)(uint32_t)track->sender << 32 | (uint32_t)track->receiver};
}

static inline bool rs_op_has_times_without(const struct rs_op *op, unsigned flags)
{
    return op->state == RS_STATE_DONE && !(op->flags & flags) && op->start_ns != RS_NO_TIME &&
           op->end_ns >= op->start_ns;
}

/* Whether its duration may be used for blame. */
static inline bool rs_op_is_timed(const struct rs_op *op)
{
    return rs_op_has_times_without(op, RS_FLAG_SUSPECT);
}

/* Whether its start and end may be used as well. */
static inline bool rs_op_is_placed(const struct rs_op *op)
{
    return rs_op_has_times_without(op, RS_FLAG_SUSPECT | RS_FLAG_DURATION_ONLY);
}

/* Whether its members' durations can be split into waiting and transfer. A broadcast's or a reduce's cannot. */
static inline bool rs_group_splits(const struct rs_match *match, const struct rs_group *group)
{
    const struct rs_track *track = rs_group_track(match, group);
    return group->timed >= 2 && (track->synchronises || track->kind == RS_OP_SEND);
}

/* The slot of the member that arrived last. RS_UNKNOWN unless the group splits and every member is timed. */
static inline int32_t rs_group_last(const struct rs_match *match, const struct rs_group *group)
{
    bool whole = group->timed == rs_group_track(match, group)->size;
    return whole && rs_group_splits(match, group) ? group->shortest_slot : RS_UNKNOWN;
}

/*
 * How long an operation waited for the last of the timed members, or RS_UNKNOWN. The rest of its duration is transfer.
 * One that joins through its children waited as long as the one of them that waited longest.
 */
int64_t rs_match_wait(const struct rs_match *match, int32_t slot, size_t op);

/* A child's duration, or its parent's if it has none of its own. RS_UNKNOWN unless the parent is timed. */
static inline int64_t rs_child_duration(const struct rs_op *parent, const struct rs_child *child)
{
    if (!rs_op_is_timed(parent)) {
        return RS_UNKNOWN;
    }
    bool timed = child->start_ns != RS_NO_TIME && child->end_ns >= child->start_ns;
    return timed ? child->end_ns - child->start_ns : rs_op_duration(parent);
}
