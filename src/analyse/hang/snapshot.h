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
    uint32_t position; /* a place in its rank's `program` */
    uint8_t progress;
};

/* Calls that a rank makes and finishes in order: its collectives on a communicator, or one direction of a pair. */
struct rs_call_queue {
    int32_t slot;
    uint32_t comm;
    int32_t peer;      /* within the communicator; RS_UNKNOWN for collectives */
    uint8_t direction; /* enum rs_direction; none for collectives */
    RS_VEC(struct rs_call) calls;
};

struct rs_unfinished {
    const struct rs_op *op;
    uint32_t position;
    uint8_t progress;
};

/* What stopped a rank, where that is nothing that it waits for. */
enum rs_stop_reason {
    RS_STOP_NONE,
    RS_STOP_BUSY,        /* it was still making progress */
    RS_STOP_DEAD,        /* its heartbeat stopped as the job did */
    RS_STOP_FADED,       /* its record stopped long before the job did */
    RS_STOP_UNRECORDED,  /* it outlived its record, as when a disk fills or a copy is old */
    RS_STOP_LEFT_BEHIND, /* it never finished what the other members did */
    RS_STOP_HOST_BEHIND, /* its host stopped where those running the same program went on */
};

struct rs_rank_state {
    const struct rs_rank *rank;
    RS_VEC(const struct rs_op *) program;    /* in the order of the calls */
    RS_VEC(struct rs_unfinished) unfinished; /* those running first; each may be held up by the ones before it */
    int64_t seen_ns;                         /* its last sign of life; like the next, on its own clock */
    int64_t moved_ns;                        /* its last progress */
    int64_t silent_ns;                       /* for how long the job outlived it */
    bool blind;                              /* a gap may hide what it is doing */
    uint8_t stop_reason;                     /* enum rs_fate */
};

/* A member of a communicator that left a record. */
struct rs_recorded_member {
    int32_t comm_rank;
    int32_t slot;
};

typedef RS_VEC(struct rs_recorded_member) rs_recorded_members;

struct rs_snapshot {
    const struct rs_job *job;
    int64_t hang_after_ns;
    bool from_dumps;              /* dumps, which say what is unfinished but not for how long */
    bool is_skewed;               /* dumps that were not taken at one standstill */
    struct rs_rank_state *states; /* by slot */
    int32_t rank_count;
    rs_recorded_members *recorded; /* by communicator, which may claim far more members than these */
    RS_VEC(struct rs_call_queue) queues;
    struct rs_map queue_indexes;
};

void rs_snapshot_build(struct rs_snapshot *snapshot, const struct rs_job *job, int64_t hang_after_ns);
/* Fills in each rank's `unfinished`, once the progress of its calls has been corrected. */
void rs_snapshot_list_unfinished(struct rs_snapshot *snapshot);
void rs_snapshot_free(struct rs_snapshot *snapshot);

/* NULL if the rank made no such call. */
struct rs_call_queue *rs_snapshot_queue(const struct rs_snapshot *snapshot, int32_t slot, uint32_t comm, int32_t peer,
                                        enum rs_direction direction);

static inline struct rs_call_queue *rs_snapshot_collectives(const struct rs_snapshot *snapshot, int32_t slot,
                                                            uint32_t comm)
{
    return rs_snapshot_queue(snapshot, slot, comm, RS_UNKNOWN, RS_DIRECTION_NONE);
}

/* Calls on one queue are numbered together if this is equal. NCCL counts each kind apart, and PyTorch all as one. */
static inline uint8_t rs_call_series(const struct rs_call *call)
{
    bool is_transfer = rs_kind_has_peer(call->op->kind) || call->op->kind == RS_OP_SENDRECV;
    return is_transfer || (call->op->flags & RS_FLAG_SEQ_SHARED) ? RS_OP_UNKNOWN : call->op->kind;
}

/* Whether its number shows that it is not the first of its series. Some sources count from 1. */
static inline bool rs_call_follows_others(const struct rs_call *call)
{
    return call->seq > 1;
}

/* The queue's last call of that series with that number or a lower one, or NULL. `queue` may be NULL. */
const struct rs_call *rs_queue_at_or_before(const struct rs_call_queue *queue, uint8_t series, int64_t seq);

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

/* For how long it made no progress; RS_UNKNOWN in dumps. */
static inline int64_t rs_rank_stall(const struct rs_snapshot *snapshot, const struct rs_rank_state *state)
{
    return snapshot->from_dumps || state->moved_ns == RS_NO_TIME ? RS_UNKNOWN : state->seen_ns - state->moved_ns;
}

static inline bool rs_rank_is_stuck(const struct rs_snapshot *snapshot, const struct rs_rank_state *state)
{
    return state->unfinished.count > 0 &&
           (snapshot->from_dumps || rs_rank_stall(snapshot, state) >= snapshot->hang_after_ns);
}

/* The operation's place in the rank's `unfinished`, or the count of those. */
size_t rs_unfinished_index(const struct rs_rank_state *state, const struct rs_call *call);
