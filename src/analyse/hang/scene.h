/* A job as it stood when its records ended: what each rank had called, what it had not finished, and how it fared. */
#pragma once

#include "analyse/finding.h"
#include "analyse/match.h"

enum rs_call_progress {
    RS_PROGRESS_FINISHED,
    RS_PROGRESS_RUNNING,
    RS_PROGRESS_QUEUED,  /* known not to have started */
    RS_PROGRESS_PENDING, /* unfinished, from a source that cannot see a start */
    RS_PROGRESS_CALLED,  /* nothing more is known: the end is doubtful, or the call is in a gap */
    /* The rest describe a member that has no record of a call. */
    RS_PROGRESS_ABSENT,    /* it never made the call */
    RS_PROGRESS_NO_RECORD, /* it left no file */
    RS_PROGRESS_LEFT_OUT,  /* the user did not ask for it */
};

/* A collective, or one send or receive, alone or in a group. */
struct rs_call {
    const struct rs_op *op;
    int64_t seq;
    int64_t bytes;
    uint32_t turn; /* a place in its actor's `program` */
    uint8_t progress;
};

/* Calls that a rank makes and finishes in order: its collectives on a communicator, or one direction of a pair. */
struct rs_call_lane {
    int32_t slot;
    uint32_t comm;
    int32_t peer;      /* within the communicator; RS_UNKNOWN for collectives */
    uint8_t direction; /* enum rs_direction; none for collectives */
    RS_VEC(struct rs_call) calls;
};

struct rs_unfinished {
    const struct rs_op *op;
    uint32_t turn;
    uint8_t progress;
};

/* What stopped a rank, where that is nothing that it waits for. */
enum rs_fate {
    RS_FATE_NONE,
    RS_FATE_BUSY,          /* it was still making progress */
    RS_FATE_DEAD,          /* its heartbeat stopped as the job did */
    RS_FATE_FADED,         /* its record stopped long before the job did */
    RS_FATE_UNRECORDED,    /* it outlived its record, as when a disk fills or a copy is old */
    RS_FATE_LEFT_BEHIND,   /* it never finished what the other members did */
    RS_FATE_STOPPED_SHORT, /* its host stopped where those running the same program went on */
};

struct rs_actor {
    const struct rs_rank *rank;
    RS_VEC(const struct rs_op *) program;    /* in the order of the calls */
    RS_VEC(struct rs_unfinished) unfinished; /* those running first; each may be held up by the ones before it */
    int64_t seen_ns;                         /* its last sign of life; like the next, on its own clock */
    int64_t moved_ns;                        /* its last progress */
    int64_t silent_ns;                       /* for how long the job outlived it */
    bool blind;                              /* a gap may hide what it is doing */
    uint8_t fate;                            /* enum rs_fate */
};

/* A member of a communicator that left a record. */
struct rs_witness {
    int32_t seat;
    int32_t slot;
};

typedef RS_VEC(struct rs_witness) rs_witnesses;

struct rs_scene {
    const struct rs_job *job;
    int64_t hang_after_ns;
    bool is_snapshot;        /* dumps, which say what is unfinished but not for how long */
    bool is_skewed;          /* dumps that were not taken at one standstill */
    struct rs_actor *actors; /* by slot */
    int32_t actor_count;
    rs_witnesses *witnesses; /* by communicator, which may claim far more members than these */
    RS_VEC(struct rs_call_lane) lanes;
    struct rs_map lane_places;
};

void rs_scene_build(struct rs_scene *scene, const struct rs_match *match, int64_t hang_after_ns);
void rs_scene_free(struct rs_scene *scene);

/* NULL if the rank made no such call. */
struct rs_call_lane *rs_scene_lane(const struct rs_scene *scene, int32_t slot, uint32_t comm, int32_t peer,
                                   enum rs_direction direction);

static inline struct rs_call_lane *rs_scene_collectives(const struct rs_scene *scene, int32_t slot, uint32_t comm)
{
    return rs_scene_lane(scene, slot, comm, RS_UNKNOWN, RS_DIRECTION_NONE);
}

/* Calls on one lane are numbered together if this is equal. NCCL counts each kind apart, and PyTorch all as one. */
static inline uint8_t rs_call_series(const struct rs_call *call)
{
    bool is_transfer = rs_kind_has_peer(call->op->kind) || call->op->kind == RS_OP_SENDRECV;
    return is_transfer || (call->op->flags & RS_FLAG_SEQ_SHARED) ? RS_OP_UNKNOWN : call->op->kind;
}

/* Whether its number shows that it is not the first of its series. Some sources count from 1. */
static inline bool rs_call_had_forerunners(const struct rs_call *call)
{
    return call->seq > 1;
}

/* The lane's last call of that series with that number or a lower one, or NULL. `lane` may be NULL. */
const struct rs_call *rs_lane_at_or_before(const struct rs_call_lane *lane, uint8_t series, int64_t seq);

/* The rank's last heartbeat or its exit; RS_NO_TIME if the source has neither. */
static inline int64_t rs_last_heartbeat(const struct rs_rank *rank)
{
    return RS_MAX(rank->alive_ns, rank->exit_ns);
}

/* Whether it comes from a Flight Recorder dump or the like. */
static inline bool rs_op_is_dumped(const struct rs_rank *rank, const struct rs_op *op)
{
    return (op->flags & RS_FLAG_SEQ_SHARED) && rs_last_heartbeat(rank) == RS_NO_TIME;
}

/* Whether its record says enough to find the other members' parts in it. */
static inline bool rs_op_is_joinable(const struct rs_rank *rank, const struct rs_op *op)
{
    bool is_numbered = op->seq != RS_UNKNOWN || rs_op_detail(rank, op).child_count > 0;
    return rs_op_comm(rank, op) != RS_NO_COMM && (rs_kind_has_peer(op->kind) ? op->peer != RS_UNKNOWN : is_numbered);
}

/* For how long it made no progress; RS_UNKNOWN in a snapshot. */
static inline int64_t rs_actor_stall(const struct rs_scene *scene, const struct rs_actor *actor)
{
    return scene->is_snapshot || actor->moved_ns == RS_NO_TIME ? RS_UNKNOWN : actor->seen_ns - actor->moved_ns;
}

static inline bool rs_actor_is_stuck(const struct rs_scene *scene, const struct rs_actor *actor)
{
    return actor->unfinished.count > 0 && (scene->is_snapshot || rs_actor_stall(scene, actor) >= scene->hang_after_ns);
}

/* The operation's place in the actor's `unfinished`, or the count of those. */
size_t rs_actor_place(const struct rs_actor *actor, const struct rs_call *call);
