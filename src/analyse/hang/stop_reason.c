#include "analyse/hang/stop_reason.h"

#include "analyse/clocks.h"
#include "analyse/hang/presume.h"
#include "base/order.h"

/* Ranks that die together may have last written a heartbeat this far apart. */
#define HEARTBEAT_SPREAD_NS (1500 * RS_MS)
/* How wrong a clock may be that nothing ties to the others. */
#define UNALIGNED_ERROR_NS (30 * RS_SECOND)

typedef RS_VEC(int64_t) time_list;

/* For how long the typical stuck rank had not moved, and when it was last seen, on the common clock. */
struct standstill {
    int64_t length_ns;
    int64_t ended_ns;
};

static int64_t first_unfinished_position(const struct rs_rank_state *state)
{
    int64_t first = (int64_t)state->program.count;
    RS_VEC_FOR (unfinished, &state->unfinished) {
        first = RS_MIN(first, unfinished->position);
    }
    return first;
}

/* A host may go on calling long after its GPU has stopped, so a call behind an unfinished one is not progress. */
static void measure(struct rs_rank_state *state)
{
    int64_t first_unfinished = first_unfinished_position(state);
    bool *is_unfinished = rs_alloc(state->program.count, sizeof *is_unfinished);
    RS_VEC_FOR (unfinished, &state->unfinished) {
        is_unfinished[unfinished->position] = true;
    }
    state->seen_ns = rs_last_heartbeat(state->rank);
    state->moved_ns = RS_NO_TIME;
    int64_t sure_since_ns = RS_NO_TIME;
    for (int64_t position = 0; position < (int64_t)state->program.count; position++) {
        const struct rs_op *op = state->program.items[position];
        int64_t moved_ns = RS_MAX(op->start_ns, position <= first_unfinished ? op->enqueue_ns : RS_NO_TIME);
        if (!is_unfinished[position]) {
            moved_ns = RS_MAX(moved_ns, op->end_ns);
            sure_since_ns = RS_MAX(sure_since_ns, rs_op_time(op));
        }
        state->moved_ns = RS_MAX(state->moved_ns, moved_ns);
        state->seen_ns = RS_MAX(state->seen_ns, RS_MAX(op->enqueue_ns, RS_MAX(op->start_ns, op->end_ns)));
    }
    free(is_unfinished);
    RS_VEC_FOR (gap, &state->rank->gaps) {
        bool is_open = gap->to_ns == RS_NO_TIME || gap->to_ns >= sure_since_ns;
        state->blind |= is_open && gap->cause != RS_GAP_ROTATED;
    }
}

/* Frees the list. */
static int64_t median(time_list *times)
{
    RS_VEC_SORT(times, rs_ascending_int64);
    int64_t middle = times->count == 0 ? RS_NO_TIME : times->items[times->count / 2];
    RS_VEC_FREE(times);
    return middle;
}

static struct standstill find_standstill(const struct rs_snapshot *snapshot, const struct rs_clock *clocks)
{
    time_list stalls = {0};
    time_list seen = {0};
    for (int32_t slot = 0; slot < snapshot->rank_count; slot++) {
        const struct rs_rank_state *state = &snapshot->states[slot];
        if (rs_rank_is_stuck(snapshot, state)) {
            RS_VEC_PUSH(&stalls, rs_rank_stall(snapshot, state));
            RS_VEC_PUSH(&seen, rs_common_time(&clocks[slot], state->seen_ns));
        }
    }
    return (struct standstill){median(&stalls), median(&seen)};
}

/* Whether its heartbeats may only have been lost. They go on while recording is overloaded or off. */
static bool is_cut_short(const struct rs_rank_state *state)
{
    RS_VEC_FOR (gap, &state->rank->gaps) {
        bool is_last = gap->to_ns == RS_NO_TIME || gap->to_ns >= state->seen_ns;
        if (is_last && gap->cause != RS_GAP_OVERLOAD && gap->cause != RS_GAP_OFF && gap->cause != RS_GAP_ROTATED) {
            return true;
        }
    }
    return false;
}

/* Whether every other member finished the collective that it was last seen in. If so, that was no part of the hang. */
static bool was_passed(const struct rs_snapshot *snapshot, const struct rs_rank_state *state)
{
    struct rs_call own = {.op = state->unfinished.items[0].op};
    uint32_t comm = rs_op_comm(state->rank, own.op);
    RS_VEC_FOR (member, &snapshot->recorded[comm]) {
        if (&snapshot->states[member->slot] == state) {
            continue;
        }
        const struct rs_call *call = rs_queue_at_or_before(rs_snapshot_collectives(snapshot, member->slot, comm),
                                                           rs_call_series(&own), own.op->seq);
        if (call == NULL || call->seq != own.op->seq || call->progress != RS_PROGRESS_FINISHED) {
            return false;
        }
    }
    return true;
}

static int64_t clock_error(const struct rs_clock *clock)
{
    return clock->aligned ? clock->error_ns : UNALIGNED_ERROR_NS;
}

/* The start of the queue's last collective that cannot have finished without every member, or RS_NO_TIME. */
static int64_t last_joint_start(const struct rs_snapshot *snapshot, const struct rs_call_queue *queue)
{
    for (size_t i = queue->direction == RS_DIRECTION_NONE ? queue->calls.count : 0; i-- > 0;) {
        const struct rs_op *op = queue->calls.items[i].op;
        if (queue->calls.items[i].progress == RS_PROGRESS_FINISHED && rs_kind_synchronises(op->kind) &&
            rs_op_is_placed(op) &&
            !rs_end_is_doubtful(snapshot->states[queue->slot].rank, op, snapshot->hang_after_ns)) {
            return op->start_ns;
        }
    }
    return RS_NO_TIME;
}

/* For each communicator, until when all its members were surely alive, on the common clock. The caller frees it. */
static int64_t *find_proofs_of_life(const struct rs_snapshot *snapshot, const struct rs_clock *clocks)
{
    int64_t *alive_ns = rs_alloc(snapshot->job->comms.count, sizeof *alive_ns);
    for (size_t comm = 0; comm < snapshot->job->comms.count; comm++) {
        alive_ns[comm] = RS_NO_TIME;
    }
    RS_VEC_FOR (queue, &snapshot->queues) {
        const struct rs_clock *clock = &clocks[queue->slot];
        int64_t start_ns = rs_common_time(clock, last_joint_start(snapshot, queue));
        if (start_ns != RS_NO_TIME) {
            alive_ns[queue->comm] = RS_MAX(alive_ns[queue->comm], start_ns - clock_error(clock));
        }
    }
    return alive_ns;
}

static bool outlived_its_record(const struct rs_rank_state *state, const struct rs_clock *clock,
                                const int64_t *alive_ns)
{
    if (state->seen_ns == RS_NO_TIME || state->rank->exit_ns != RS_NO_TIME) {
        return false;
    }
    int64_t gone_ns = rs_common_time(clock, state->seen_ns) + clock_error(clock) + HEARTBEAT_SPREAD_NS;
    RS_VEC_FOR (joined, &state->rank->comms) {
        if (joined->comm != RS_NO_COMM && alive_ns[joined->comm] > gone_ns) {
            return true;
        }
    }
    return false;
}

/* A rank that waited for a good while before it went was ended by the hang, and is not its cause. */
static enum rs_stop_reason stop_reason_of(const struct rs_snapshot *snapshot, const struct rs_rank_state *state,
                                          struct standstill standstill)
{
    int64_t patience_ns = snapshot->hang_after_ns / 2;
    int64_t stall_ns = rs_rank_stall(snapshot, state);
    bool has_waited = stall_ns >= patience_ns;
    if (state->silent_ns <= standstill.length_ns / 2) {
        return has_waited || stall_ns == RS_UNKNOWN ? RS_STOP_NONE : RS_STOP_BUSY;
    }
    if (is_cut_short(state) || (has_waited && state->unfinished.count > 0 && !was_passed(snapshot, state))) {
        return RS_STOP_NONE;
    }
    bool long_before =
        state->silent_ns - standstill.length_ns > RS_MAX(snapshot->hang_after_ns, 2 * HEARTBEAT_SPREAD_NS);
    return long_before ? RS_STOP_FADED : RS_STOP_DEAD;
}

/* A death breaks connections, and the ranks at their other ends fail in turn, in the middle of an operation. */
static void spare_later_deaths(struct rs_snapshot *snapshot)
{
    const struct rs_rank_state *first = NULL;
    bool one_was_killed = false;
    for (int32_t slot = 0; slot < snapshot->rank_count; slot++) {
        const struct rs_rank_state *state = &snapshot->states[slot];
        if (state->stop_reason == RS_STOP_DEAD) {
            first = first == NULL || state->silent_ns > first->silent_ns ? state : first;
            one_was_killed |= state->rank->exit_ns == RS_NO_TIME || state->unfinished.count == 0;
        }
    }
    for (int32_t slot = 0; first != NULL && slot < snapshot->rank_count; slot++) {
        struct rs_rank_state *state = &snapshot->states[slot];
        bool gave_up = one_was_killed && state->rank->exit_ns != RS_NO_TIME;
        bool later = first->silent_ns - state->silent_ns > HEARTBEAT_SPREAD_NS;
        if (state->stop_reason == RS_STOP_DEAD && state->unfinished.count > 0 && (gave_up || later)) {
            state->stop_reason = RS_STOP_NONE;
        }
    }
}

void rs_find_stop_reasons(struct rs_snapshot *snapshot, const struct rs_match *match)
{
    for (int32_t slot = 0; slot < snapshot->rank_count; slot++) {
        measure(&snapshot->states[slot]);
    }
    if (snapshot->from_dumps) {
        return;
    }
    struct rs_clock *clocks = rs_clocks_fit(match);
    struct standstill standstill = find_standstill(snapshot, clocks);
    int64_t *alive_ns = find_proofs_of_life(snapshot, clocks);
    for (int32_t slot = 0; standstill.ended_ns != RS_NO_TIME && slot < snapshot->rank_count; slot++) {
        struct rs_rank_state *state = &snapshot->states[slot];
        int64_t seen_ns = rs_common_time(&clocks[slot], state->seen_ns);
        state->silent_ns = seen_ns == RS_NO_TIME ? standstill.length_ns : standstill.ended_ns - seen_ns;
        if (!clocks[slot].aligned && state->moved_ns != RS_NO_TIME) {
            /* Its clock may be anywhere, so the length of its own record must agree. */
            state->silent_ns = RS_MIN(state->silent_ns, standstill.length_ns - rs_rank_stall(snapshot, state));
        }
        state->stop_reason = stop_reason_of(snapshot, state, standstill);
        bool seems_dead = state->stop_reason == RS_STOP_DEAD || state->stop_reason == RS_STOP_FADED;
        if (seems_dead && outlived_its_record(state, &clocks[slot], alive_ns)) {
            state->stop_reason = RS_STOP_UNRECORDED;
        }
    }
    spare_later_deaths(snapshot);
    free(alive_ns);
    free(clocks);
}
