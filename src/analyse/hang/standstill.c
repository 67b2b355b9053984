#include "analyse/hang/standstill.h"

#include "base/order.h"

#define QUARTERS 4

typedef RS_VEC(int64_t) time_list;

static int64_t first_unfinished_position(const struct rs_rank_state *state, bool only_aborted)
{
    int64_t first = (int64_t)state->program.count;
    RS_VEC_FOR (unfinished, &state->unfinished) {
        if (!only_aborted || unfinished->op->state == RS_STATE_ABORTED) {
            first = RS_MIN(first, unfinished->position);
        }
    }
    return first;
}

/*
 * A host may go on calling long after its GPU has stopped, so a call behind an unfinished one is not progress. Nor is
 * the start of whatever cleans up after an abort. Gives the time of the last finished operation.
 */
static int64_t measure_calls(struct rs_rank_state *state)
{
    int64_t first_unfinished = first_unfinished_position(state, false);
    int64_t first_aborted = first_unfinished_position(state, true);
    bool *is_unfinished = rs_alloc(state->program.count, sizeof *is_unfinished);
    RS_VEC_FOR (unfinished, &state->unfinished) {
        is_unfinished[unfinished->position] = true;
    }
    int64_t last_finished_ns = RS_NO_TIME;
    for (int64_t position = 0; position < (int64_t)state->program.count; position++) {
        const struct rs_op *op = state->program.items[position];
        bool is_clean_up = position > first_aborted && op->timing == RS_TIMING_HOST;
        int64_t moved_ns =
            RS_MAX(is_clean_up ? RS_NO_TIME : op->start_ns, position <= first_unfinished ? op->enqueue_ns : RS_NO_TIME);
        if (!is_unfinished[position]) {
            moved_ns = RS_MAX(moved_ns, op->end_ns);
            last_finished_ns = RS_MAX(last_finished_ns, rs_op_time(op));
        }
        state->moved_ns = RS_MAX(state->moved_ns, moved_ns);
        state->seen_ns = RS_MAX(state->seen_ns, RS_MAX(op->enqueue_ns, RS_MAX(op->start_ns, op->end_ns)));
    }
    free(is_unfinished);
    state->has_aborted = first_aborted < (int64_t)state->program.count;
    return last_finished_ns;
}

static void measure_rank(struct rs_rank_state *state)
{
    state->seen_ns = rs_last_heartbeat(state->rank);
    state->moved_ns = RS_NO_TIME;
    int64_t last_finished_ns = measure_calls(state);
    if (state->setup != NULL) {
        state->moved_ns = RS_MAX(state->moved_ns, state->setup->start_ns);
        state->seen_ns = RS_MAX(state->seen_ns, RS_MAX(state->setup->start_ns, state->setup->end_ns));
    }
    if (state->ending.failure != NULL) {
        state->seen_ns = RS_MAX(state->seen_ns, state->ending.ns);
    }
    RS_VEC_FOR (gap, &state->rank->gaps) {
        bool is_open = gap->to_ns == RS_NO_TIME || gap->to_ns >= last_finished_ns;
        state->blind |= is_open && gap->cause != RS_GAP_ROTATED;
    }
}

/* A job that was killed or timed out may end long before --hang-after, so its longest wait sets the scale instead. */
static void choose_timer(struct rs_snapshot *snapshot)
{
    int64_t longest_ns = RS_UNKNOWN;
    RS_FOR_EACH_STATE (state, snapshot) {
        if (rs_rank_is_waiting(state) && rs_last_heartbeat(state->rank) != RS_NO_TIME) {
            longest_ns = RS_MAX(longest_ns, rs_rank_stall(snapshot, state));
        }
    }
    struct rs_standstill *standstill = &snapshot->standstill;
    standstill->is_overdue = snapshot->from_dumps || longest_ns >= snapshot->hang_after_ns;
    standstill->timer_ns = standstill->is_overdue || longest_ns < 0 ? snapshot->hang_after_ns : longest_ns / 2;
}

static int64_t quartile(time_list *times, size_t which)
{
    RS_VEC_SORT(times, rs_ascending_int64);
    return times->count == 0 ? RS_NO_TIME : times->items[times->count * which / QUARTERS];
}

static void measure_stuck_ranks(struct rs_snapshot *snapshot)
{
    struct rs_standstill *standstill = &snapshot->standstill;
    time_list stalls = {0};
    time_list ends = {0};
    int64_t last_move_ns = RS_NO_TIME;
    RS_FOR_EACH_STATE (state, snapshot) {
        if (rs_rank_is_stuck(snapshot, state)) {
            RS_VEC_PUSH(&stalls, rs_rank_stall(snapshot, state));
            RS_VEC_PUSH(&ends, rs_common_time(&state->clock, state->seen_ns));
            if (state->clock.aligned) {
                last_move_ns = RS_MAX(last_move_ns, rs_common_time(&state->clock, state->moved_ns));
            }
        }
    }
    if (ends.count > 0) {
        standstill->wait_ns = quartile(&stalls, 2);
        standstill->ended_ns = quartile(&ends, 2);
        standstill->end_spread_ns = quartile(&ends, 3) - standstill->ended_ns;
        standstill->end_scatter_ns =
            QUARTERS * RS_MIN(standstill->end_spread_ns, standstill->ended_ns - quartile(&ends, 1));
        standstill->complete_ns = last_move_ns == RS_NO_TIME
                                      ? standstill->wait_ns
                                      : RS_MIN(standstill->wait_ns, standstill->ended_ns - last_move_ns);
    }
    RS_VEC_FREE(&stalls);
    RS_VEC_FREE(&ends);
}

static int64_t silence_of(const struct rs_snapshot *snapshot, const struct rs_rank_state *state)
{
    const struct rs_standstill *standstill = &snapshot->standstill;
    if (state->seen_ns == RS_NO_TIME) {
        return standstill->wait_ns;
    }
    int64_t silent_ns = standstill->ended_ns - rs_common_time(&state->clock, state->seen_ns);
    if (!state->clock.aligned && state->moved_ns != RS_NO_TIME) {
        /* Its clock may be anywhere, so the length of its own record must agree. */
        return RS_MIN(silent_ns, standstill->wait_ns - rs_rank_stall(snapshot, state));
    }
    return silent_ns;
}

void rs_measure_standstill(struct rs_snapshot *snapshot, const struct rs_match *match)
{
    RS_FOR_EACH_STATE (state, snapshot) {
        measure_rank(state);
    }
    snapshot->standstill = (struct rs_standstill){.ended_ns = RS_NO_TIME};
    choose_timer(snapshot);
    if (snapshot->from_dumps) {
        return;
    }
    struct rs_clock *clocks = rs_clocks_fit(match);
    RS_FOR_EACH_STATE (state, snapshot) {
        state->clock = clocks[state - snapshot->states];
    }
    free(clocks);
    measure_stuck_ranks(snapshot);
    RS_FOR_EACH_STATE (state, snapshot) {
        state->silent_ns = snapshot->standstill.ended_ns == RS_NO_TIME ? 0 : silence_of(snapshot, state);
    }
}
