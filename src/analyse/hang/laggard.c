#include "analyse/hang/laggard.h"

static bool has_just_left(const struct rs_snapshot *snapshot, const struct rs_participant *participant)
{
    if (participant->progress != RS_PROGRESS_FINISHED && participant->progress != RS_PROGRESS_CALLED) {
        return false;
    }
    if (snapshot->from_dumps) {
        return participant->progress == RS_PROGRESS_CALLED;
    }
    const struct rs_rank_state *state = &snapshot->states[participant->who.slot];
    bool was_its_last = participant->call != NULL && participant->call->op->end_ns == state->moved_ns;
    bool came_late = was_its_last && rs_op_duration(participant->call->op) < snapshot->hang_after_ns;
    return state->stop_reason == RS_STOP_BUSY && (came_late || participant->went_further);
}

bool rs_blocked_op_has_just_ended(const struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked)
{
    RS_VEC_FOR (participant, &blocked->participants) {
        if (has_just_left(snapshot, participant)) {
            return true;
        }
    }
    return false;
}

static bool went_further(const struct rs_participant *participant)
{
    return participant->went_further;
}

static bool has_yet_to_come(const struct rs_participant *participant)
{
    return participant->progress == RS_PROGRESS_ABSENT || participant->progress == RS_PROGRESS_QUEUED;
}

static void set_stop_reason(struct rs_snapshot *snapshot, const struct rs_participant *participant,
                            enum rs_stop_reason stop_reason)
{
    struct rs_rank_state *state = &snapshot->states[participant->who.slot];
    if (state->stop_reason == RS_STOP_NONE && rs_rank_is_stuck(snapshot, state)) {
        state->stop_reason = stop_reason;
    }
}

/*
 * Marks members that did not finish an operation which others did. A broken link also leaves several unfinished, so
 * this needs a lone member, or others that went on to finish later calls.
 */
static void mark_left_behind(struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked)
{
    int32_t finished = rs_blocked_op_count(blocked, RS_PROGRESS_FINISHED);
    int32_t unfinished = rs_blocked_op_count_if(blocked, rs_participant_is_unfinished);
    bool synchronises = rs_kind_synchronises(blocked->call->op->kind);
    bool is_plain = unfinished == 1 || (synchronises && rs_blocked_op_count_if(blocked, went_further) > 0);
    if (finished == 0 || !is_plain || rs_blocked_op_count_if(blocked, has_yet_to_come) > 0 ||
        rs_blocked_op_has_just_ended(snapshot, blocked)) {
        return;
    }
    bool all_are_recorded = finished + unfinished == (int32_t)blocked->participants.count;
    RS_VEC_FOR (participant, &blocked->participants) {
        bool was_free_to = synchronises || (all_are_recorded && rs_participant_has_arrived(participant));
        if (rs_participant_is_unfinished(participant) && was_free_to) {
            set_stop_reason(snapshot, participant, RS_STOP_LEFT_BEHIND);
        }
    }
}

static bool is_same_step(const struct rs_rank_state *a, const struct rs_rank_state *b, size_t index)
{
    const struct rs_op *left = a->unfinished.items[index].op;
    const struct rs_op *right = b->unfinished.items[index].op;
    if (left->kind != right->kind) {
        return false;
    }
    if (rs_kind_has_peer(left->kind)) {
        return left->peer == right->peer && left->bytes == right->bytes;
    }
    return left->seq == right->seq && rs_op_comm(a->rank, left) == rs_op_comm(b->rank, right);
}

/* Whether the leader has the same operations unfinished and made more calls. Then those did not stop this rank. */
static bool stopped_short_of(const struct rs_rank_state *state, const struct rs_rank_state *leader)
{
    size_t count = state->unfinished.count;
    if (count == 0 || count >= leader->unfinished.count || count > RS_MAX_COMPARABLE_LEAD_CALLS) {
        return false;
    }
    for (size_t index = 0; index < count; index++) {
        if (!is_same_step(state, leader, index)) {
            return false;
        }
    }
    const struct rs_op *next = leader->unfinished.items[count].op;
    bool is_due = false;
    RS_VEC_FOR (joined, &state->rank->comms) {
        is_due |= joined->comm == rs_op_comm(leader->rank, next);
    }
    return is_due && !rs_kind_has_peer(next->kind);
}

/* The first member is spared: programs give it logging and loading to do, which make its host wait for its GPU. */
static void mark_stopped_short(struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked)
{
    const struct rs_rank_state *leader = &snapshot->states[blocked->queue->slot];
    RS_VEC_FOR (participant, &blocked->participants) {
        if (participant->call != NULL &&
            snapshot->states[participant->who.slot].unfinished.count > leader->unfinished.count) {
            leader = &snapshot->states[participant->who.slot];
        }
    }
    RS_VEC(const struct rs_participant *) laggards = {0};
    RS_VEC_FOR (participant, &blocked->participants) {
        if (participant->who.slot != RS_UNKNOWN && stopped_short_of(&snapshot->states[participant->who.slot], leader)) {
            RS_VEC_PUSH(&laggards, participant);
        }
    }
    for (size_t i = 0; 2 * laggards.count <= blocked->participants.count && i < laggards.count; i++) {
        if (laggards.items[i] != blocked->participants.items) {
            set_stop_reason(snapshot, laggards.items[i], RS_STOP_FEWER_CALLS);
        }
    }
    RS_VEC_FREE(&laggards);
}

void rs_mark_laggards(struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked)
{
    if (rs_blocked_op_is_transfer(blocked)) {
        return;
    }
    mark_left_behind(snapshot, blocked);
    /* Where starts are seen, they say who holds up whom, and far more surely. */
    if (snapshot->from_dumps && blocked->call->progress == RS_PROGRESS_PENDING) {
        mark_stopped_short(snapshot, blocked);
    }
}
