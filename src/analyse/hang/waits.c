#include "analyse/hang/waits.h"

#include "analyse/hang/laggard.h"
#include "analyse/hang/presume.h"
#include "analyse/hang/standstill.h"
#include "analyse/hang/stop_reason.h"
#include "analyse/hang/variants.h"

/* With more idle ranks than this, no unknown member can be put down to one of them. */
#define MAX_IDLE_CANDIDATES 64

typedef RS_VEC(int32_t) slot_list;

static void connect(struct rs_waits *waits, uint32_t from, uint32_t to)
{
    RS_VEC_PUSH(&waits->graph.edges, (struct rs_edge){from, to});
}

/* Whether the rank stopped for a reason of its own, so that paths end at it and not in what it waits for. */
static bool stopped_by_itself(const struct rs_rank_state *state)
{
    return state->stop_reason != RS_STOP_NONE && state->stop_reason != RS_STOP_BUSY;
}

static void number_nodes(struct rs_waits *waits)
{
    const struct rs_snapshot *snapshot = &waits->snapshot;
    waits->first_op = rs_alloc(snapshot->rank_count, sizeof *waits->first_op);
    for (int32_t slot = 0; slot < snapshot->rank_count; slot++) {
        RS_VEC_PUSH(&waits->owners, slot);
    }
    for (int32_t slot = 0; slot < snapshot->rank_count; slot++) {
        waits->first_op[slot] = (uint32_t)waits->owners.count;
        for (size_t index = 0; index < snapshot->states[slot].unfinished.count; index++) {
            RS_VEC_PUSH(&waits->owners, slot);
        }
    }
    waits->no_record = (uint32_t)(waits->owners.count + waits->blocked_ops.count);
    waits->left_out = waits->no_record + 1;
    waits->graph.node_count = waits->left_out + 1;
}

static void connect_operations(struct rs_waits *waits, int32_t slot)
{
    const struct rs_rank_state *state = &waits->snapshot.states[slot];
    uint32_t first = waits->first_op[slot];
    for (uint32_t index = 1; index < state->unfinished.count; index++) {
        connect(waits, first + index, first + index - 1);
    }
    if (state->unfinished.count > 0 &&
        (state->stop_reason != RS_STOP_NONE || state->unfinished.items[0].progress == RS_PROGRESS_QUEUED)) {
        connect(waits, first, slot);
    }
}

static void connect_to_holder(struct rs_waits *waits, uint32_t node, const struct rs_participant *participant)
{
    int32_t slot = participant->who.slot;
    if (slot == RS_UNKNOWN) {
        connect(waits, node, participant->progress == RS_PROGRESS_LEFT_OUT ? waits->left_out : waits->no_record);
        return;
    }
    const struct rs_rank_state *state = &waits->snapshot.states[slot];
    bool holds_up = rs_participant_holds_up(participant);
    if (holds_up && participant->index > 0 && !stopped_by_itself(state)) {
        connect(waits, node, waits->first_op[slot] + participant->index - 1);
    } else if (holds_up || (stopped_by_itself(state) && participant->progress != RS_PROGRESS_FINISHED) ||
               (state->stop_reason == RS_STOP_BUSY && rs_participant_is_unfinished(participant))) {
        connect(waits, node, slot);
    }
}

static void connect_blocked_op(struct rs_waits *waits, const struct rs_blocked_op *blocked)
{
    uint32_t node = rs_blocked_op_node(waits, blocked);
    size_t holders = 0;
    RS_VEC_FOR (participant, &blocked->participants) {
        int32_t slot = participant->who.slot;
        if (rs_participant_is_unfinished(participant) && participant->progress != RS_PROGRESS_QUEUED &&
            !stopped_by_itself(&waits->snapshot.states[slot])) {
            connect(waits, waits->first_op[slot] + participant->index, node);
        }
        size_t before = waits->graph.edges.count;
        if (!blocked->is_mismatched) {
            connect_to_holder(waits, node, participant);
        }
        holders += waits->graph.edges.count - before;
    }
    const struct rs_job *job = waits->snapshot.job;
    bool may_be_larger = !job->comms.items[blocked->queue->comm].size_is_stated && !rs_blocked_op_is_transfer(blocked);
    if (holders == 0 && !blocked->is_mismatched && may_be_larger && job->world_size > waits->snapshot.rank_count) {
        connect(waits, node, waits->missing.count > 0 ? waits->no_record : waits->left_out);
    }
}

static bool has_used_comm(const struct rs_waits *waits, const struct rs_blocked_op *blocked, int32_t slot)
{
    RS_VEC_FOR (joined, &waits->snapshot.states[slot].rank->comms) {
        if (joined->comm == blocked->queue->comm) {
            return true;
        }
    }
    return false;
}

static bool is_unknown_member(const struct rs_participant *participant)
{
    return participant->progress == RS_PROGRESS_NO_RECORD && participant->who.rank == RS_UNKNOWN;
}

/* When every rank left a file, an unknown member is one that has yet to use the communicator, or whose uses are lost.
 */
static void identify_members(const struct rs_waits *waits, struct rs_blocked_op *blocked, const slot_list *idle)
{
    slot_list newcomers = {0};
    bool is_first_call = blocked->call == blocked->queue->calls.items;
    int32_t empty = rs_blocked_op_count_if(blocked, is_unknown_member);
    for (size_t i = 0; empty > 0 && i < idle->count; i++) {
        bool may_be_member = is_first_call || waits->snapshot.states[idle->items[i]].rank->gaps.count > 0;
        if (may_be_member && !has_used_comm(waits, blocked, idle->items[i])) {
            RS_VEC_PUSH(&newcomers, idle->items[i]);
        }
    }
    size_t assigned = newcomers.count <= (size_t)empty ? 0 : newcomers.count;
    RS_VEC_FOR (participant, &blocked->participants) {
        if (is_unknown_member(participant) && assigned < newcomers.count) {
            int32_t slot = newcomers.items[assigned++];
            *participant =
                (struct rs_participant){.who = {rs_slot_rank(waits, slot), slot}, .progress = RS_PROGRESS_ABSENT};
        }
    }
    RS_VEC_FREE(&newcomers);
}

static void account_for_unknown_members(struct rs_waits *waits)
{
    const struct rs_snapshot *snapshot = &waits->snapshot;
    slot_list idle = {0};
    for (int32_t rank = 0; rank < snapshot->job->world_size; rank++) {
        int32_t slot = rs_job_slot(snapshot->job, rank);
        if (slot == RS_UNKNOWN && !rs_job_left_out(snapshot->job, rank)) {
            RS_VEC_PUSH(&waits->missing, rank);
        } else if (slot != RS_UNKNOWN && snapshot->states[slot].unfinished.count == 0) {
            RS_VEC_PUSH(&idle, slot);
        }
    }
    if (waits->missing.count == 0 && idle.count <= MAX_IDLE_CANDIDATES) {
        RS_VEC_FOR (blocked, &waits->blocked_ops) {
            identify_members(waits, blocked, &idle);
        }
    }
    RS_VEC_FREE(&idle);
}

/* Calls that disagree can crash any member, so one that died in them without an exception of its own is a victim. */
static void excuse_deaths(struct rs_snapshot *snapshot, const struct rs_blocked_op *mismatch)
{
    RS_VEC_FOR (participant, &mismatch->participants) {
        if (!rs_participant_is_unfinished(participant)) {
            continue;
        }
        struct rs_rank_state *state = &snapshot->states[participant->who.slot];
        bool has_exception = state->stop_reason == RS_STOP_FAILED && state->ending.failure != NULL;
        if (rs_rank_died_first(state) && !has_exception) {
            state->stop_reason = RS_STOP_NONE;
        }
    }
}

void rs_waits_build(struct rs_waits *waits, const struct rs_match *match, int64_t hang_after_ns)
{
    *waits = (struct rs_waits){0};
    rs_snapshot_build(&waits->snapshot, match->job, hang_after_ns);
    rs_presume_finished(&waits->snapshot);
    rs_presume_unfinished(&waits->snapshot);
    rs_snapshot_list_unfinished(&waits->snapshot);
    rs_measure_standstill(&waits->snapshot, match);
    rs_find_stop_reasons(&waits->snapshot);
    rs_blocked_ops_gather(&waits->blocked_ops, &waits->snapshot);
    account_for_unknown_members(waits);
    RS_VEC_FOR (blocked, &waits->blocked_ops) {
        blocked->is_mismatched = rs_blocked_op_is_mismatched(&waits->snapshot, blocked);
        if (blocked->is_mismatched) {
            excuse_deaths(&waits->snapshot, blocked);
        } else {
            rs_mark_laggards(&waits->snapshot, blocked);
        }
    }
    number_nodes(waits);
    for (int32_t slot = 0; slot < waits->snapshot.rank_count; slot++) {
        connect_operations(waits, slot);
    }
    RS_VEC_FOR (blocked, &waits->blocked_ops) {
        connect_blocked_op(waits, blocked);
    }
    rs_digraph_index(&waits->graph);
}

void rs_waits_free(struct rs_waits *waits)
{
    rs_digraph_free(&waits->graph);
    rs_blocked_ops_free(&waits->blocked_ops);
    rs_snapshot_free(&waits->snapshot);
    RS_VEC_FREE(&waits->owners);
    RS_VEC_FREE(&waits->missing);
    free(waits->first_op);
}
