/* The operations that ranks are stuck in, each with where all of its members stand. */
#pragma once

#include "analyse/hang/snapshot.h"

struct rs_participant {
    struct rs_member who;
    const struct rs_call_queue *queue; /* these two are NULL where it has no record of them */
    const struct rs_call *call;
    uint32_t index;    /* how many of its rank's unfinished operations come before this one */
    uint8_t progress;  /* enum rs_call_progress */
    bool went_further; /* it finished a later call as well */
};

struct rs_blocked_op {
    const struct rs_call_queue *queue; /* of one member that is stuck here */
    const struct rs_call *call;
    RS_VEC(struct rs_participant) participants; /* in the communicator's order; for a transfer, sender then receiver */
    bool is_mismatched;                         /* its members did not all call the same thing */
};

typedef RS_VEC(struct rs_blocked_op) rs_blocked_ops;

/* One for the first unfinished call of each queue, unless that has not started. Also finds whether dumps are skewed. */
void rs_blocked_ops_gather(rs_blocked_ops *blocked_ops, struct rs_snapshot *snapshot);
void rs_blocked_ops_free(rs_blocked_ops *blocked_ops);

static inline bool rs_blocked_op_is_transfer(const struct rs_blocked_op *blocked)
{
    return blocked->queue->direction != RS_DIRECTION_NONE;
}

static inline bool rs_participant_is_unfinished(const struct rs_participant *participant)
{
    return participant->call != NULL && participant->call->progress != RS_PROGRESS_FINISHED;
}

/* Whether it is in the operation, with nothing of its own to hold it back. */
static inline bool rs_participant_has_arrived(const struct rs_participant *participant)
{
    return participant->progress == RS_PROGRESS_RUNNING ||
           (participant->progress == RS_PROGRESS_PENDING && participant->index == 0);
}

/* Whether its record shows that the others are, or may be, waiting for it. */
static inline bool rs_participant_holds_up(const struct rs_participant *participant)
{
    return participant->progress == RS_PROGRESS_ABSENT ||
           (rs_participant_is_unfinished(participant) && !rs_participant_has_arrived(participant));
}

int32_t rs_blocked_op_count(const struct rs_blocked_op *blocked, enum rs_call_progress progress);
int32_t rs_blocked_op_count_if(const struct rs_blocked_op *blocked,
                               bool (*test)(const struct rs_participant *participant));
/* Whether the records begin too late, as after --since, to show that its absent members did not simply finish it. */
bool rs_blocked_op_predates_records(const struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked);
/* NULL if the rank is not one. */
const struct rs_participant *rs_blocked_op_participant(const struct rs_blocked_op *blocked, int32_t slot);
/* A member that waits there: the first that has arrived, else the first that has not finished. */
const struct rs_participant *rs_blocked_op_waiter(const struct rs_blocked_op *blocked);
/* The kind of a member's call, which for one of a group of sends and receives is not its operation's. */
uint8_t rs_participant_kind(const struct rs_blocked_op *blocked, const struct rs_participant *participant);
