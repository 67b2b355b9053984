/*
 * Joins the ranks' operations: collectives on (communicator, kind, seq), sends with receives on (communicator, sender,
 * receiver, seq). Members that synchronise end together, so the shortest duration is the transfer and the rest of each
 * member's is waiting. None of this needs a common clock. A match holds until its job is changed or sealed again.
 */
#pragma once

#include "model/job.h"

#define RS_NO_INSTANCE UINT32_MAX
#define RS_NO_CHILD UINT32_MAX

/* The operations that share a run of sequence numbers: one kind on a communicator, or one direction of a pair. */
struct rs_track {
    uint32_t comm;     /* a place in the job's communicators */
    uint8_t kind;      /* RS_OP_SEND for a pair */
    bool synchronises; /* no member can finish before all have started; never true of a pair */
    int32_t size;      /* the members of each instance, with or without a record */
    int32_t sender;    /* slots, for a pair; negative for an end that left no record */
    int32_t receiver;
    uint32_t first_instance; /* its instances are consecutive, in order of seq */
    uint32_t instance_count;
    uint32_t joined_count;     /* of those, the ones with a member; */
    uint32_t incomplete_count; /* of these, the ones that lack a selected member, */
    uint32_t untimed_count;    /* and the ones with a member that is not timed */
};

/* One operation, across its members. Where sequence numbers were skipped an instance may have none. */
struct rs_instance {
    int64_t seq;
    int64_t shortest_ns; /* of the timed members */
    int64_t longest_ns;
    uint32_t track;
    int32_t joined;
    int32_t timed;         /* the members that finished and whose times can be trusted */
    int32_t shortest_slot; /* RS_UNKNOWN if none is timed */
};

/* One rank's part in an instance. */
struct rs_part {
    int32_t slot;
    uint32_t op;    /* a place in the rank's operations */
    uint32_t child; /* a place in the rank's children, or RS_NO_CHILD if the operation itself is the member */
};

/* The times of a member that may end before others start: a send, a receive or a part of a rooted collective. */
struct rs_unsynced_member {
    uint32_t instance; /* RS_NO_INSTANCE if it repeats a number */
    int32_t slot;
    int64_t posted_ns;
    int64_t start_ns;
    int64_t end_ns;
};

typedef RS_VEC(struct rs_unsynced_member) rs_unsynced_members;

struct rs_match {
    const struct rs_job *job;
    RS_VEC(struct rs_track) tracks;
    RS_VEC(struct rs_instance) instances;
    rs_unsynced_members unsynced; /* those that are placed, in order of slot */
    uint32_t **op_instances;    /* [slot][place in the rank's operations]: a place in `instances`, or RS_NO_INSTANCE */
    uint32_t **child_instances; /* [slot][place in the rank's children], likewise; only RS_CHILD_PEER joins */
    int64_t matched;            /* collectives joined across all their members */
    int64_t unjoined;           /* operations that lack a communicator, sequence number or peer, or repeat a number */

    uint32_t *storage;
    struct rs_part *parts; /* these two are NULL until rs_match_list_parts() */
    uint32_t *first_part;
};

/* The job must be sealed. */
void rs_match_build(struct rs_match *match, const struct rs_job *job);
void rs_match_free(struct rs_match *match);
/* Makes rs_match_parts() usable, at the cost of another pass. A second call does nothing. */
void rs_match_list_parts(struct rs_match *match);

/* The instance's `joined` members, in order of slot. */
static inline const struct rs_part *rs_match_parts(const struct rs_match *match, const struct rs_instance *instance)
{
    return &match->parts[match->first_part[instance - match->instances.items]];
}

/* NULL if the operation joined nothing, or joins only through its children. */
static inline const struct rs_instance *rs_match_instance(const struct rs_match *match, int32_t slot, size_t op)
{
    uint32_t instance = match->op_instances[slot][op];
    return instance == RS_NO_INSTANCE ? NULL : &match->instances.items[instance];
}

/* A rank meets a track's instances one after another. */
static inline void rs_instance_fetch_ahead(const struct rs_instance *instance)
{
    const size_t instances_ahead = 8;
    rs_fetch_ahead(instance, instances_ahead * sizeof *instance);
}

static inline const struct rs_track *rs_instance_track(const struct rs_match *match, const struct rs_instance *instance)
{
    return &match->tracks.items[instance->track];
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
static inline bool rs_instance_splits(const struct rs_match *match, const struct rs_instance *instance)
{
    const struct rs_track *track = rs_instance_track(match, instance);
    return instance->timed >= 2 && (track->synchronises || track->kind == RS_OP_SEND);
}

/* The slot of the member that arrived last. RS_UNKNOWN unless the instance splits and every member is timed. */
static inline int32_t rs_instance_last(const struct rs_match *match, const struct rs_instance *instance)
{
    bool whole = instance->timed == rs_instance_track(match, instance)->size;
    return whole && rs_instance_splits(match, instance) ? instance->shortest_slot : RS_UNKNOWN;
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
