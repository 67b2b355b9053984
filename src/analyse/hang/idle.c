#include "analyse/hang/idle.h"

#include "analyse/hang/history.h"

int64_t rs_usual_pause_before(const struct rs_rank_state *state, const struct rs_blocked_op *blocked)
{
    const struct rs_call_queue *waiting = blocked->queue;
    uint8_t answer = waiting->direction == RS_DIRECTION_SEND ? RS_OP_RECV : RS_OP_SEND;
    return rs_usual_pause(state, waiting->comm, rs_blocked_op_is_transfer(blocked) ? answer : blocked->call->op->kind);
}

/* Its pause at this point one period ago, if that was long enough to be a phase of the program; otherwise 0. */
static int64_t last_phase(const struct rs_rank_state *state)
{
    uint32_t count = (uint32_t)state->program.count;
    uint32_t period = rs_call_period_at(state, count, RS_LIKE_IN_SHAPE).period;
    if (period == 0 || !rs_op_is_placed(state->program.items[count - 1 - period]) ||
        !rs_op_is_dated(state->program.items[count - period])) {
        return 0;
    }
    int64_t paused_at_ns = state->program.items[count - 1 - period]->end_ns;
    int64_t pause_ns = rs_op_time(state->program.items[count - period]) - paused_at_ns;
    return pause_ns >= (state->moved_ns - paused_at_ns) / RS_PHASE_DIVISOR ? pause_ns : 0;
}

/*
 * For how long a waiter went on finishing operations after the idle rank had stopped; 0 if that is not known. Each
 * counts from the last call that they shared, since nothing else may tie their clocks.
 */
static int64_t time_worked_without(const struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked,
                                   int32_t slot)
{
    const struct rs_call_queue *own = rs_blocked_op_is_transfer(blocked)
                                          ? rs_blocked_op_participant(blocked, slot)->queue
                                          : rs_snapshot_collectives(snapshot, slot, blocked->queue->comm);
    if (own == NULL || blocked->call == blocked->queue->calls.items) {
        return 0;
    }
    const struct rs_op *own_shared = RS_VEC_LAST(&own->calls)->op;
    const struct rs_op *shared = blocked->call[-1].op;
    const struct rs_rank_state *waiter = &snapshot->states[blocked->queue->slot];
    const struct rs_op *last = waiter->program.items[RS_MAX(blocked->call->position, 1) - 1];
    if (!rs_op_is_placed(own_shared) || !rs_op_is_placed(shared) || !rs_op_is_placed(last)) {
        return 0;
    }
    return RS_MAX(last->end_ns - shared->end_ns, 0) - RS_MAX(snapshot->states[slot].moved_ns - own_shared->end_ns, 0);
}

bool rs_is_idle_as_usual(const struct rs_waits *waits, int32_t slot)
{
    const struct rs_rank_state *state = &waits->snapshot.states[slot];
    const struct rs_adjacency *backward = &waits->graph.backward;
    int64_t idle_ns = rs_rank_stall(&waits->snapshot, state);
    if (state->unfinished.count > 0 || idle_ns == RS_UNKNOWN) {
        return false;
    }
    int64_t phase_ns = last_phase(state);
    bool is_usual = true;
    for (uint32_t edge = backward->first[slot]; is_usual && edge < backward->first[slot + 1]; edge++) {
        const struct rs_blocked_op *blocked = rs_node_blocked_op(waits, backward->nodes[edge]);
        is_usual = idle_ns / RS_UNUSUAL_WAIT_FACTOR < rs_usual_pause_before(state, blocked) ||
                   (phase_ns > 0 && time_worked_without(&waits->snapshot, blocked, slot) > phase_ns / RS_PHASE_DIVISOR);
    }
    return is_usual;
}
