#include "analyse/hang/blocked_op.h"

#include "analyse/hang/presume.h"

/* Keeps the work linear in the ranks. A real communicator has very few blocked operations. */
#define MAX_BLOCKED_OPS_PER_COMM 16
/* A small file can claim huge communicators. Past this many absent members, each gets one blocked operation. */
#define MAX_UNRECORDED_PARTICIPANTS RS_MAX_RANKS

static const struct rs_call *first_unfinished(const struct rs_call_queue *queue)
{
    for (size_t i = 0; queue != NULL && i < queue->calls.count; i++) {
        if (queue->calls.items[i].progress != RS_PROGRESS_FINISHED) {
            return &queue->calls.items[i];
        }
    }
    return NULL;
}

static const struct rs_rank_comm *membership_of(const struct rs_rank *rank, uint32_t comm)
{
    RS_VEC_FOR (joined, &rank->comms) {
        if (joined->comm == comm) {
            return joined;
        }
    }
    return NULL;
}

static int64_t finished_count(const struct rs_snapshot *snapshot, int32_t slot, uint32_t comm)
{
    const struct rs_rank_comm *joined = membership_of(snapshot->states[slot].rank, comm);
    return joined == NULL ? RS_UNKNOWN : joined->finished_seq;
}

/*
 * The number of a member's last finished call, from PyTorch's own counter. What that counts differs between releases,
 * so it is read relative to the counter of the waiting member. A counter that is implausibly far ahead has counted
 * sends and receives, and is ignored.
 */
static int64_t counted_up_to(const struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked,
                             const struct rs_participant *participant)
{
    int64_t count = finished_count(snapshot, participant->who.slot, blocked->queue->comm);
    int64_t waiters_count = finished_count(snapshot, blocked->queue->slot, blocked->queue->comm);
    if (count == RS_UNKNOWN || (waiters_count == RS_UNKNOWN && rs_call_follows_others(blocked->call))) {
        return RS_UNKNOWN;
    }
    int64_t seq = waiters_count == RS_UNKNOWN ? count : blocked->call->seq - 1 + (count - waiters_count);
    return seq - RS_MAX_ROOT_LEAD_CALLS <= RS_VEC_LAST(&blocked->queue->calls)->seq ? seq : RS_UNKNOWN;
}

/* The number of the last call that a member is known to have finished, or RS_UNKNOWN. */
static int64_t finished_up_to(const struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked,
                              const struct rs_participant *participant)
{
    uint8_t series = rs_call_series(blocked->call);
    int64_t finished = RS_UNKNOWN;
    for (size_t i = participant->queue == NULL ? 0 : participant->queue->calls.count;
         i-- > 0 && finished == RS_UNKNOWN;) {
        const struct rs_call *call = &participant->queue->calls.items[i];
        if (call->progress == RS_PROGRESS_FINISHED && call->op->end_ns != RS_NO_TIME &&
            rs_call_series(call) == series) {
            finished = call->seq;
        }
    }
    if (!snapshot->from_dumps || rs_blocked_op_is_transfer(blocked)) {
        return finished;
    }
    /* A dump may list only what is unfinished. */
    const struct rs_call *front = first_unfinished(participant->queue);
    if (front != NULL) {
        return front->seq - 1;
    }
    return RS_MAX(finished, counted_up_to(snapshot, blocked, participant));
}

/* Whether it finished a call that the waiting member has yet to make. If so, the waiting member's dump is older. */
static bool is_impossibly_far(const struct rs_blocked_op *blocked, const struct rs_participant *participant,
                              int64_t finished)
{
    int64_t last_called = RS_VEC_LAST(&blocked->queue->calls)->seq;
    const struct rs_call *listed = rs_queue_at_or_before(participant->queue, rs_call_series(blocked->call), finished);
    return finished > last_called + RS_MAX_ROOT_LEAD_CALLS ||
           (listed != NULL && listed->seq > last_called && listed->op->end_ns != RS_NO_TIME &&
            rs_kind_synchronises(listed->op->kind));
}

static void find_numbered_call(struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked,
                               struct rs_participant *participant)
{
    uint8_t series = rs_call_series(blocked->call);
    int64_t seq = blocked->call->seq;
    const struct rs_call *call = rs_queue_at_or_before(participant->queue, series, seq);
    const struct rs_call *last = rs_queue_at_or_before(participant->queue, series, INT64_MAX);
    int64_t finished = finished_up_to(snapshot, blocked, participant);
    participant->went_further = finished > seq;
    if (call != NULL && call->seq == seq) {
        participant->call = call;
    } else if (finished >= seq) {
        participant->progress = RS_PROGRESS_FINISHED;
    } else if (last != NULL && last->seq > seq) {
        participant->progress = RS_PROGRESS_CALLED;
    }
    snapshot->is_skewed |= snapshot->from_dumps && !rs_blocked_op_is_transfer(blocked) &&
                           is_impossibly_far(blocked, participant, finished);
}

static void add_participant(struct rs_snapshot *snapshot, struct rs_blocked_op *blocked, struct rs_member who,
                            const struct rs_call_queue *queue)
{
    struct rs_participant participant = {.who = who, .queue = queue, .progress = RS_PROGRESS_ABSENT};
    if (who.slot == RS_UNKNOWN) {
        bool left_out = who.rank == RS_UNKNOWN ? snapshot->job->selection.range_count > 0
                                               : rs_job_left_out(snapshot->job, who.rank);
        participant.progress = left_out ? RS_PROGRESS_LEFT_OUT : RS_PROGRESS_NO_RECORD;
        RS_VEC_PUSH(&blocked->participants, participant);
        return;
    }
    if (queue == blocked->queue) {
        participant.call = blocked->call;
    } else if (blocked->call->seq == RS_UNKNOWN) {
        participant.call = first_unfinished(queue);
    } else {
        find_numbered_call(snapshot, blocked, &participant);
    }
    const struct rs_rank_state *state = &snapshot->states[who.slot];
    participant.index = (uint32_t)state->unfinished.count;
    if (participant.call != NULL) {
        bool is_doubtful = participant.call->progress == RS_PROGRESS_FINISHED && !participant.went_further &&
                           rs_end_is_doubtful(state->rank, participant.call->op, snapshot->hang_after_ns);
        participant.progress = is_doubtful ? RS_PROGRESS_CALLED : participant.call->progress;
        participant.index = (uint32_t)rs_unfinished_index(state, participant.call);
    }
    RS_VEC_PUSH(&blocked->participants, participant);
}

static void gather_collective(struct rs_snapshot *snapshot, struct rs_blocked_op *blocked)
{
    uint32_t comm = blocked->queue->comm;
    const struct rs_comm *whole = &snapshot->job->comms.items[comm];
    bool is_listed = false;
    for (int32_t comm_rank = 0; comm_rank < whole->size; comm_rank++) {
        struct rs_member who = whole->members[comm_rank];
        is_listed |= who.slot == blocked->queue->slot;
        add_participant(snapshot, blocked, who,
                        who.slot == RS_UNKNOWN ? NULL : rs_snapshot_collectives(snapshot, who.slot, comm));
    }
    if (!is_listed) {
        int32_t slot = blocked->queue->slot;
        add_participant(snapshot, blocked, (struct rs_member){snapshot->states[slot].rank->who.rank, slot},
                        blocked->queue);
    }
}

static int32_t comm_rank_of(const struct rs_snapshot *snapshot, const struct rs_call_queue *queue,
                            const struct rs_call *call)
{
    int32_t stated = rs_op_membership(snapshot->states[queue->slot].rank, call->op)->rank;
    if (stated != RS_UNKNOWN) {
        return stated;
    }
    RS_VEC_FOR (member, &snapshot->recorded[queue->comm]) {
        if (member->slot == queue->slot) {
            return member->comm_rank;
        }
    }
    return RS_UNKNOWN;
}

static void gather_transfer(struct rs_snapshot *snapshot, struct rs_blocked_op *blocked)
{
    const struct rs_call_queue *own = blocked->queue;
    bool sends = own->direction == RS_DIRECTION_SEND;
    struct rs_member self = {snapshot->states[own->slot].rank->who.rank, own->slot};
    struct rs_member peer = rs_comm_member(&snapshot->job->comms.items[own->comm], own->peer);
    const struct rs_call_queue *theirs =
        rs_snapshot_queue(snapshot, peer.slot, own->comm, comm_rank_of(snapshot, own, blocked->call),
                          sends ? RS_DIRECTION_RECV : RS_DIRECTION_SEND);
    add_participant(snapshot, blocked, sends ? self : peer, sends ? own : theirs);
    add_participant(snapshot, blocked, sends ? peer : self, sends ? theirs : own);
}

struct allowance {
    int *blocked_ops; /* so far, by communicator */
    int64_t unrecorded_participants;
};

static bool admit_collective(struct allowance *allowance, const struct rs_snapshot *snapshot, uint32_t comm)
{
    int most = allowance->unrecorded_participants < MAX_UNRECORDED_PARTICIPANTS ? MAX_BLOCKED_OPS_PER_COMM : 1;
    if (allowance->blocked_ops[comm] >= most) {
        return false;
    }
    allowance->blocked_ops[comm]++;
    allowance->unrecorded_participants +=
        snapshot->job->comms.items[comm].size - (int64_t)snapshot->recorded[comm].count;
    return true;
}

void rs_blocked_ops_gather(rs_blocked_ops *blocked_ops, struct rs_snapshot *snapshot)
{
    struct rs_map gathered = {0};
    struct allowance allowance = {rs_alloc(snapshot->job->comms.count, sizeof *allowance.blocked_ops)};
    RS_VEC_FOR (queue, &snapshot->queues) {
        const struct rs_call *call = first_unfinished(queue);
        bool is_collective = queue->direction == RS_DIRECTION_NONE;
        if (call == NULL || call->progress == RS_PROGRESS_QUEUED ||
            rs_map_find(&gathered, (struct rs_key){.low = (uintptr_t)call}) != NULL ||
            (is_collective && !admit_collective(&allowance, snapshot, queue->comm))) {
            continue;
        }
        struct rs_blocked_op *blocked = RS_VEC_PUSH(blocked_ops, (struct rs_blocked_op){.queue = queue, .call = call});
        if (is_collective) {
            gather_collective(snapshot, blocked);
        } else {
            gather_transfer(snapshot, blocked);
        }
        RS_VEC_FOR (participant, &blocked->participants) {
            rs_map_put(&gathered, (struct rs_key){.low = (uintptr_t)participant->call}, 0);
        }
    }
    free(allowance.blocked_ops);
    rs_map_free(&gathered);
}

void rs_blocked_ops_free(rs_blocked_ops *blocked_ops)
{
    RS_VEC_FOR (blocked, blocked_ops) {
        RS_VEC_FREE(&blocked->participants);
    }
    RS_VEC_FREE(blocked_ops);
}

int32_t rs_blocked_op_count(const struct rs_blocked_op *blocked, enum rs_call_progress progress)
{
    int32_t count = 0;
    RS_VEC_FOR (participant, &blocked->participants) {
        count += participant->progress == progress;
    }
    return count;
}

int32_t rs_blocked_op_count_if(const struct rs_blocked_op *blocked,
                               bool (*test)(const struct rs_participant *participant))
{
    int32_t count = 0;
    RS_VEC_FOR (participant, &blocked->participants) {
        count += test(participant);
    }
    return count;
}

bool rs_blocked_op_predates_records(const struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked)
{
    const struct rs_call *call = blocked->call;
    bool begins_stuck = snapshot->states[blocked->queue->slot].program.items[0]->state != RS_STATE_DONE;
    if (snapshot->from_dumps || !begins_stuck || !rs_call_follows_others(call)) {
        return false;
    }
    RS_VEC_FOR (participant, &blocked->participants) {
        if (participant->progress == RS_PROGRESS_ABSENT &&
            rs_queue_at_or_before(participant->queue, rs_call_series(call), call->seq) == NULL) {
            return true;
        }
    }
    return false;
}

const struct rs_participant *rs_blocked_op_participant(const struct rs_blocked_op *blocked, int32_t slot)
{
    RS_VEC_FOR (participant, &blocked->participants) {
        if (participant->who.slot == slot) {
            return participant;
        }
    }
    return NULL;
}

const struct rs_participant *rs_blocked_op_waiter(const struct rs_blocked_op *blocked)
{
    const struct rs_participant *unfinished = NULL;
    RS_VEC_FOR (participant, &blocked->participants) {
        if (rs_participant_has_arrived(participant)) {
            return participant;
        }
        unfinished = unfinished == NULL && rs_participant_is_unfinished(participant) ? participant : unfinished;
    }
    return unfinished;
}

uint8_t rs_participant_kind(const struct rs_blocked_op *blocked, const struct rs_participant *participant)
{
    if (rs_blocked_op_is_transfer(blocked)) {
        return participant == blocked->participants.items ? RS_OP_SEND : RS_OP_RECV;
    }
    return (participant->call != NULL ? participant->call : blocked->call)->op->kind;
}
