/* A job as it stood when its records ended: what each rank had called, what it had not finished, and how it ended. */
#pragma once

#include "analyse/clocks.h"
#include "analyse/finding.h"
#include "analyse/hang/ending.h"
#include "analyse/hang/thresholds.h"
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
    uint32_t position; /* an index into its rank's `program` */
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
    RS_STOP_FAILED,      /* its own ending says that it failed by itself */
    RS_STOP_CRASHED,     /* it failed before it could have timed out, in a way that a mismatch can also cause */
    RS_STOP_GONE,        /* it exited or fell silent as the job stopped */
    RS_STOP_GONE_BEFORE, /* its record ends long before the job stopped */
    RS_STOP_UNRECORDED,  /* it outlived its record, as when a disk fills or a copy is old */
    RS_STOP_HOST_LOST,   /* every rank of its host outlived its record, by no more than a crash loses */
    RS_STOP_LEFT_BEHIND, /* it never finished what the other members did */
    RS_STOP_FEWER_CALLS, /* it stopped calling where ranks with the same program and unfinished work went on */
};

struct rs_rank_state {
    const struct rs_rank *rank;
    RS_VEC(const struct rs_op *) program;    /* in the order of the calls */
    RS_VEC(struct rs_unfinished) unfinished; /* those running first; each may be held up by the ones before it */
    const struct rs_activity *setup;         /* the set-up that it is blocked or has failed in, or NULL */
    const struct rs_op *connecting;          /* its first send or receive, while that is blocked; or NULL */
    struct rs_ending ending;
    struct rs_clock clock;
    int64_t seen_ns;      /* its last sign of life, on its own clock */
    int64_t moved_ns;     /* its last progress, on its own clock */
    int64_t silent_ns;    /* for how long the stuck ranks outlived it; negative if it outlived them */
    bool blind;           /* a gap may hide what it is doing */
    bool has_aborted;     /* one of its unfinished operations ended in an error */
    bool host_ends_early; /* the records of all its host's ranks do, so they may only be late */
    bool host_is_down;    /* every rank of its host is gone, with no ending */
    uint8_t stop_reason;  /* enum rs_stop_reason */
};

/* How the stuck ranks stand, taken together. */
struct rs_standstill {
    bool is_overdue;        /* some rank has waited for --hang-after */
    int64_t timer_ns;       /* a rank is stuck after this long: --hang-after, or else half of the longest wait */
    int64_t wait_ns;        /* their median wait */
    int64_t complete_ns;    /* for how long none of them has moved */
    int64_t ended_ns;       /* the median end of their records, on the common clock; RS_NO_TIME if none is stuck */
    int64_t end_spread_ns;  /* from there to the upper quartile */
    int64_t end_scatter_ns; /* the range of those ends, leaving out steps between hosts that were stopped in turn */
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
    struct rs_endings endings;
    struct rs_standstill standstill;
    enum rs_ending_kind first_error; /* a timeout or a lost peer, unless a rank failed by itself; otherwise unknown */
};

#define RS_FOR_EACH_STATE(state, snapshot)                                                                           \
    for (struct rs_rank_state * (state) = (snapshot)->states; (state) < (snapshot)->states + (snapshot)->rank_count; \
         (state)++)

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

/* An operation whose end NCCL may never report is taken as done, unless a member never called it. */
static inline bool rs_op_passes_for_done(const struct rs_op *op)
{
    return op->state == RS_STATE_DONE || (op->state != RS_STATE_ABORTED && (op->flags & RS_FLAG_SUSPECT));
}

/* How many of the rank's operations in this window are warm-up; at least one. */
static inline size_t rs_warm_up_calls(const struct rs_rank *rank)
{
    size_t calls = (rank->earlier_ops + rank->ops.count) / RS_WARM_UP_DIVISOR;
    return calls > rank->earlier_ops ? calls - rank->earlier_ops : 1;
}

static inline bool rs_activity_is_setup(const struct rs_activity *activity)
{
    return activity->kind == RS_ACTIVITY_SETUP || activity->kind == RS_ACTIVITY_FAILED_SETUP;
}

/* The set-up that the rank has not left, or that failed and was the last thing it did; otherwise NULL. */
const struct rs_activity *rs_blocking_setup(const struct rs_rank *rank);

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

static inline bool rs_rank_died_first(const struct rs_rank_state *state)
{
    return state->stop_reason == RS_STOP_FAILED || state->stop_reason == RS_STOP_CRASHED ||
           state->stop_reason == RS_STOP_GONE;
}

static inline bool rs_rank_is_joining(const struct rs_rank_state *state)
{
    return state->setup != NULL || state->connecting != NULL;
}

static inline bool rs_rank_is_waiting(const struct rs_rank_state *state)
{
    return state->unfinished.count > 0 || rs_rank_is_joining(state);
}

static inline bool rs_rank_is_stuck(const struct rs_snapshot *snapshot, const struct rs_rank_state *state)
{
    return rs_rank_is_waiting(state) &&
           (snapshot->from_dumps || rs_rank_stall(snapshot, state) >= snapshot->standstill.timer_ns);
}

/* The operation's index in the rank's `unfinished`, or the count of those. */
size_t rs_unfinished_index(const struct rs_rank_state *state, const struct rs_call *call);
