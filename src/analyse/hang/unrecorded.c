#include "analyse/hang/unrecorded.h"

#include "base/intern.h"

struct excused {
    struct rs_map ranks;
    bool cover_unnamed; /* an unknown member is excused, and could be any missing rank */
};

static struct rs_key key_of(int32_t rank)
{
    return (struct rs_key){.low = (uint64_t)rank};
}

static void add_excused(struct excused *excused, const struct rs_comm *comm)
{
    for (int32_t comm_rank = 0; comm_rank < comm->size; comm_rank++) {
        if (comm->members[comm_rank].slot == RS_UNKNOWN) {
            rs_map_put(&excused->ranks, key_of(comm->members[comm_rank].rank), 0);
            excused->cover_unnamed |= comm->members[comm_rank].rank == RS_UNKNOWN;
        }
    }
}

/* A rank without a record is excused if it belongs to a communicator that another candidate already holds up. */
static struct excused find_excused(const rs_candidates *candidates, const struct rs_waits *waits)
{
    struct excused excused = {0};
    rs_nodes goals = {0};
    RS_VEC_FOR (candidate, candidates) {
        for (size_t i = 0; candidate->grade <= RS_GRADE_LIKELY && i < candidate->nodes.count; i++) {
            RS_VEC_PUSH(&goals, candidate->nodes.items[i]);
        }
    }
    struct rs_approach approach = rs_digraph_approach(&waits->graph, goals.items, goals.count);
    bool *is_held = rs_alloc(waits->snapshot.job->comms.count, sizeof *is_held);
    RS_VEC_FOR (blocked, &waits->blocked_ops) {
        is_held[blocked->queue->comm] |= approach.next[rs_blocked_op_node(waits, blocked)] != RS_NO_NODE;
    }
    RS_VEC_FOR (queue, &waits->snapshot.queues) {
        bool is_victim = waits->snapshot.states[queue->slot].unfinished.count > 0 &&
                         approach.next[waits->first_op[queue->slot]] != RS_NO_NODE;
        bool could_owe = is_victim || approach.next[queue->slot] != RS_NO_NODE;
        is_held[queue->comm] |= could_owe && queue->direction != RS_DIRECTION_NONE;
    }
    for (size_t comm = 0; comm < waits->snapshot.job->comms.count; comm++) {
        if (is_held[comm]) {
            add_excused(&excused, &waits->snapshot.job->comms.items[comm]);
        }
    }
    free(is_held);
    rs_approach_free(&approach);
    RS_VEC_FREE(&goals);
    return excused;
}

static void suspect(struct rs_candidate *candidate, const struct excused *excused, int32_t rank)
{
    if (!excused->cover_unnamed && rs_map_find(&excused->ranks, key_of(rank)) == NULL) {
        RS_VEC_PUSH(&candidate->finding.ranks, rank);
    }
}

/* Ranks are numbered without holes, so a member that is none of the known ones comes after them. */
static void suspect_unnamed(struct rs_candidate *candidate, const struct excused *excused, const struct rs_waits *waits)
{
    const struct rs_job *job = waits->snapshot.job;
    bool size_is_known = job->ranks.items[0]->who.world_size != RS_UNKNOWN;
    RS_VEC_FOR (comm, &job->comms) {
        size_is_known |= comm->size_is_stated && comm->size == job->world_size;
    }
    bool one_is_idle = false;
    for (int32_t slot = 0; slot < waits->snapshot.rank_count; slot++) {
        one_is_idle |= waits->snapshot.states[slot].unfinished.count == 0;
    }
    if (waits->missing.count == 0 && !size_is_known && !one_is_idle) {
        suspect(candidate, excused, job->world_size);
    }
    RS_VEC_FOR (rank, &waits->missing) {
        suspect(candidate, excused, *rank);
    }
}

static void find_suspects(struct rs_candidate *candidate, const struct excused *excused, const struct rs_waits *waits,
                          bool only_if_awaited_alone)
{
    const struct rs_adjacency *backward = &waits->graph.backward;
    const struct rs_blocked_op *previous = NULL;
    bool has_unnamed = false;
    for (uint32_t edge = backward->first[waits->no_record]; edge < backward->first[waits->no_record + 1]; edge++) {
        const struct rs_blocked_op *blocked = rs_node_blocked_op(waits, backward->nodes[edge]);
        bool is_new = blocked != previous;
        previous = blocked;
        if (!is_new || (only_if_awaited_alone && rs_blocked_op_count_if(blocked, rs_participant_holds_up) > 0)) {
            continue;
        }
        candidate->blocked = candidate->blocked != NULL ? candidate->blocked : blocked;
        has_unnamed |= rs_blocked_op_count(blocked, RS_PROGRESS_NO_RECORD) == 0;
        RS_VEC_FOR (participant, &blocked->participants) {
            if (participant->progress == RS_PROGRESS_NO_RECORD && participant->who.rank != RS_UNKNOWN) {
                suspect(candidate, excused, participant->who.rank);
            }
            has_unnamed |= participant->progress == RS_PROGRESS_NO_RECORD && participant->who.rank == RS_UNKNOWN;
        }
    }
    if (has_unnamed) {
        suspect_unnamed(candidate, excused, waits);
    }
}

static void describe_unseen(struct rs_candidate *candidate, const struct rs_waits *waits, const char *members)
{
    candidate->finding.kind = RS_FINDING_STALLED_TRANSFER;
    candidate->grade = RS_GRADE_UNSEEN;
    candidate->finding.summary = rs_intern_format("The job is hung in %s, and the cause may lie with members that %s.",
                                                  rs_show_blocked_op(waits, candidate->blocked), members);
    candidate->finding.advice = "Ask again with the records of every rank.";
}

static void describe_dead(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    finding->ranks_are_culprits = true;
    finding->summary = rs_intern_format("%s left no record, and the waiting ends there.", rs_subject(finding));
    rs_finding_add_reason(finding, "no member that left a record is holding up %s",
                          rs_show_blocked_op(waits, candidate->blocked));
    rs_finding_add_reason(finding, "the rank that fails first often writes nothing");
    finding->advice = "Find that rank's host and read its logs. If its record does exist, ask again with it.";
}

bool rs_records_lie_elsewhere(const struct rs_waits *waits, size_t at_least)
{
    struct rs_map hosts = {0};
    int64_t host_ranks = 0;
    RS_FOR_EACH_STATE (state, &waits->snapshot) {
        if (state->rank->who.host != NULL) {
            int64_t count = ++*rs_map_put(&hosts, (struct rs_key){.low = (uintptr_t)state->rank->who.host}, 0);
            host_ranks = RS_MAX(host_ranks, count);
        }
    }
    /* A worker that its launcher saw here is not on another host. */
    int64_t missing =
        (int64_t)RS_MAX(waits->missing.count, at_least) - (int64_t)waits->snapshot.endings.unrecorded.count;
    bool are_on_local_disks = hosts.count == 1 ? missing >= host_ranks : host_ranks > 1 && missing >= 2 * host_ranks;
    rs_map_free(&hosts);
    return are_on_local_disks || missing > waits->snapshot.rank_count;
}

void rs_explain_unrecorded(rs_candidates *candidates, const struct rs_waits *waits)
{
    struct excused excused = find_excused(candidates, waits);
    enum rs_grade best = RS_GRADE_POSSIBLE;
    RS_VEC_FOR (candidate, candidates) {
        best = RS_MIN(best, candidate->grade);
    }
    struct rs_candidate *candidate = rs_candidates_add(candidates, RS_FINDING_DEAD_RANK, best);
    RS_VEC_PUSH(&candidate->nodes, waits->no_record);
    find_suspects(candidate, &excused, waits, true);
    bool are_awaited_alone = candidate->blocked != NULL;
    if (!are_awaited_alone) {
        find_suspects(candidate, &excused, waits, false);
    }
    rs_rank_set_sort(&candidate->finding.ranks);
    size_t named = candidate->finding.ranks.count;
    if (are_awaited_alone && named > 0 && !rs_records_lie_elsewhere(waits, named)) {
        describe_dead(candidate, waits);
    } else {
        describe_unseen(candidate, waits, "left no record");
        candidate->ranks_are_suspects = named <= (size_t)waits->snapshot.rank_count;
    }
    rs_map_free(&excused.ranks);
}

void rs_explain_left_out(rs_candidates *candidates, const struct rs_waits *waits)
{
    struct rs_candidate *candidate = rs_candidates_add(candidates, RS_FINDING_STALLED_TRANSFER, RS_GRADE_UNSEEN);
    RS_VEC_PUSH(&candidate->nodes, waits->left_out);
    candidate->blocked = rs_busiest_blocked_op(waits, &candidate->nodes);
    describe_unseen(candidate, waits, "were not selected");
}
