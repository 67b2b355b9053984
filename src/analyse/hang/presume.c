#include "analyse/hang/presume.h"

#include "analyse/hang/difference.h"

#define NOT_WORKED_OUT INT64_MIN

bool rs_end_is_doubtful(const struct rs_rank *rank, const struct rs_op *op, int64_t hang_after_ns)
{
    if (rs_last_heartbeat(rank) == RS_NO_TIME) {
        return op->end_ns == RS_NO_TIME && rs_op_is_dumped(rank, op);
    }
    return op->end_ns == RS_NO_TIME || (op->flags & RS_FLAG_SUSPECT) || rs_op_duration(op) >= hang_after_ns;
}

static const struct rs_call *last_call(const struct rs_snapshot *snapshot, uint32_t comm, int32_t slot, uint8_t series,
                                       int64_t seq)
{
    return rs_queue_at_or_before(rs_snapshot_collectives(snapshot, slot, comm), series, seq);
}

static bool has_surely_finished(const struct rs_snapshot *snapshot, int32_t slot, const struct rs_op *op)
{
    return op->state == RS_STATE_DONE && op->end_ns != RS_NO_TIME &&
           !rs_end_is_doubtful(snapshot->states[slot].rank, op, snapshot->hang_after_ns);
}

/* The first two recorded members are enough to find one other than the rank itself. */
static bool another_finished(const struct rs_snapshot *snapshot, const struct rs_call_queue *queue,
                             const struct rs_call *call)
{
    const rs_recorded_members *recorded = &snapshot->recorded[queue->comm];
    size_t asked = queue->direction == RS_DIRECTION_NONE ? RS_MIN(recorded->count, 2) : 0;
    for (size_t i = 0; i < asked; i++) {
        const struct rs_call *other =
            last_call(snapshot, queue->comm, recorded->items[i].slot, rs_call_series(call), call->seq);
        if (other != NULL && other->seq == call->seq && other->op->state == RS_STATE_DONE &&
            other->op->end_ns != RS_NO_TIME && rs_collectives_differ(call->op, other->op) == RS_DIFFERENCE_NONE) {
            return true;
        }
    }
    return false;
}

/* A host's send stays open until the program asks for its end, so only its receiver shows that it is over. */
static bool was_delivered(const struct rs_snapshot *snapshot, const struct rs_call_queue *queue,
                          const struct rs_call *call)
{
    if (call->op->kind != RS_OP_SEND || call->op->timing != RS_TIMING_HOST || call->op->state != RS_STATE_STARTED) {
        return false;
    }
    int32_t receiver = rs_comm_member(&snapshot->job->comms.items[queue->comm], queue->peer).slot;
    int32_t sender = rs_op_membership(snapshot->states[queue->slot].rank, call->op)->rank;
    const struct rs_call_queue *receives =
        rs_snapshot_queue(snapshot, receiver, queue->comm, sender, RS_DIRECTION_RECV);
    const struct rs_call *receive = rs_queue_at_or_before(receives, rs_call_series(call), call->seq);
    return receive != NULL && receive->seq == call->seq && has_surely_finished(snapshot, receiver, receive->op);
}

/* A call is over if a later one on its queue is, or if the rank went on and another member finished the call. */
static void presume_lost_ends(const struct rs_snapshot *snapshot, struct rs_call_queue *queue, uint32_t calls_done)
{
    bool later_finished = false;
    for (size_t i = queue->calls.count; i-- > 0;) {
        struct rs_call *call = &queue->calls.items[i];
        bool went_on = call->progress == RS_PROGRESS_RUNNING && call->position < calls_done;
        if (later_finished || (went_on && another_finished(snapshot, queue, call)) ||
            was_delivered(snapshot, queue, call)) {
            call->progress = RS_PROGRESS_FINISHED;
        }
        later_finished |= has_surely_finished(snapshot, queue->slot, call->op);
    }
}

/* An abort that the rank outlived, going on to call and finish more, was the end of one communicator only. */
static void forget_old_aborts(const struct rs_snapshot *snapshot, struct rs_call_queue *queue,
                              const struct rs_op *last_done)
{
    int64_t outlived_before_ns = rs_op_time(last_done) - snapshot->hang_after_ns;
    bool outlived = false;
    RS_VEC_FOR (call, &queue->calls) {
        outlived |= call->op->state == RS_STATE_ABORTED && rs_op_time(call->op) < outlived_before_ns;
        call->progress = outlived ? RS_PROGRESS_FINISHED : call->progress;
    }
}

void rs_presume_finished(struct rs_snapshot *snapshot)
{
    uint32_t *calls_done = rs_alloc(snapshot->rank_count, sizeof *calls_done);
    for (int32_t slot = 0; slot < snapshot->rank_count; slot++) {
        const struct rs_rank_state *state = &snapshot->states[slot];
        uint32_t calls = (uint32_t)state->program.count;
        while (calls > 0 && !has_surely_finished(snapshot, slot, state->program.items[calls - 1])) {
            calls--;
        }
        calls_done[slot] = calls;
    }
    RS_VEC_FOR (queue, &snapshot->queues) {
        uint32_t calls = calls_done[queue->slot];
        if (calls > 0) {
            presume_lost_ends(snapshot, queue, calls);
            forget_old_aborts(snapshot, queue, snapshot->states[queue->slot].program.items[calls - 1]);
        }
    }
    free(calls_done);
}

static int64_t last_called_by_all(const struct rs_snapshot *snapshot, uint32_t comm, uint8_t series)
{
    int64_t least = INT64_MAX;
    RS_VEC_FOR (member, &snapshot->recorded[comm]) {
        const struct rs_call *call = last_call(snapshot, comm, member->slot, series, INT64_MAX);
        const struct rs_rank *rank = snapshot->states[member->slot].rank;
        if (call != NULL) {
            least = RS_MIN(least, call->seq);
        } else if (rank->gaps.count == 0 && rank->earlier_ops == 0) {
            return RS_UNKNOWN;
        }
    }
    return least;
}

static bool members_disagree(const struct rs_snapshot *snapshot, uint32_t comm, uint8_t series, int64_t seq)
{
    const struct rs_call *first = NULL;
    RS_VEC_FOR (member, &snapshot->recorded[comm]) {
        const struct rs_call *call = last_call(snapshot, comm, member->slot, series, seq);
        if (call == NULL || call->seq != seq) {
            continue;
        }
        first = first != NULL ? first : call;
        if (rs_collectives_differ(first->op, call->op) != RS_DIFFERENCE_NONE) {
            return true;
        }
    }
    return false;
}

/* The number of the last collective that can have finished. */
static int64_t last_possible(const struct rs_snapshot *snapshot, uint32_t comm, uint8_t series)
{
    int64_t last = last_called_by_all(snapshot, comm, series);
    for (int64_t back = RS_MIN(last, RS_MAX_RUN_AHEAD_CALLS); back >= 0; back--) {
        if (members_disagree(snapshot, comm, series, last - back)) {
            return last - back - 1;
        }
    }
    return last;
}

static void presume_on_queue(struct rs_snapshot *snapshot, struct rs_call_queue *queue, struct rs_map *limits)
{
    const struct rs_rank *rank = snapshot->states[queue->slot].rank;
    size_t presumed = 0;
    for (size_t i = queue->calls.count; i-- > 0;) {
        struct rs_call *call = &queue->calls.items[i];
        if (call->progress != RS_PROGRESS_FINISHED) {
            continue;
        }
        if (!rs_end_is_doubtful(rank, call->op, snapshot->hang_after_ns)) {
            return;
        }
        int64_t *limit = rs_map_put(limits, (struct rs_key){queue->comm, rs_call_series(call)}, NOT_WORKED_OUT);
        if (*limit == NOT_WORKED_OUT) {
            *limit = last_possible(snapshot, queue->comm, rs_call_series(call));
        }
        if (call->seq <= *limit) {
            return;
        }
        call->progress = call->op->start_ns == RS_NO_TIME ? RS_PROGRESS_PENDING : RS_PROGRESS_RUNNING;
        snapshot->is_skewed |= ++presumed > RS_MAX_RUN_AHEAD_CALLS && rs_op_is_dumped(rank, call->op);
    }
}

void rs_presume_unfinished(struct rs_snapshot *snapshot)
{
    struct rs_map limits = {0};
    RS_VEC_FOR (queue, &snapshot->queues) {
        if (queue->direction == RS_DIRECTION_NONE) {
            presume_on_queue(snapshot, queue, &limits);
        }
    }
    rs_map_free(&limits);
}
