#include "analyse/hang/unrecorded.h"

#include "base/intern.h"

struct alibis {
    struct rs_map ranks;
    bool cover_unnamed; /* an empty seat has one, and could be any missing rank's */
};

static struct rs_key key_of(int32_t rank)
{
    return (struct rs_key){.low = (uint64_t)rank};
}

static void add_alibis(struct alibis *alibis, const struct rs_comm *comm)
{
    for (int32_t seat = 0; seat < comm->size; seat++) {
        if (comm->members[seat].slot == RS_UNKNOWN) {
            rs_map_put(&alibis->ranks, key_of(comm->members[seat].rank), 0);
            alibis->cover_unnamed |= comm->members[seat].rank == RS_UNKNOWN;
        }
    }
}

/* A rank may be stuck, unseen, on any communicator where a known cause has stuck others. */
static struct alibis find_alibis(const rs_candidates *candidates, const struct rs_waits *waits)
{
    struct alibis alibis = {0};
    rs_nodes goals = {0};
    RS_VEC_FOR (candidate, candidates) {
        for (size_t i = 0; candidate->grade <= RS_GRADE_LIKELY && i < candidate->nodes.count; i++) {
            RS_VEC_PUSH(&goals, candidate->nodes.items[i]);
        }
    }
    struct rs_approach approach = rs_graph_approach(&waits->graph, goals.items, goals.count);
    bool *is_held = rs_alloc(waits->scene.job->comms.count, sizeof *is_held);
    RS_VEC_FOR (meeting, &waits->meetings) {
        is_held[meeting->lane->comm] |= approach.next[rs_meeting_node(waits, meeting)] != RS_NO_NODE;
    }
    RS_VEC_FOR (lane, &waits->scene.lanes) {
        bool is_victim = waits->scene.actors[lane->slot].unfinished.count > 0 &&
                         approach.next[waits->first_op[lane->slot]] != RS_NO_NODE;
        bool could_owe = is_victim || approach.next[lane->slot] != RS_NO_NODE;
        is_held[lane->comm] |= could_owe && lane->direction != RS_DIRECTION_NONE;
    }
    for (size_t comm = 0; comm < waits->scene.job->comms.count; comm++) {
        if (is_held[comm]) {
            add_alibis(&alibis, &waits->scene.job->comms.items[comm]);
        }
    }
    free(is_held);
    rs_approach_free(&approach);
    RS_VEC_FREE(&goals);
    return alibis;
}

static void suspect(struct rs_candidate *candidate, const struct alibis *alibis, int32_t rank)
{
    if (!alibis->cover_unnamed && rs_map_find(&alibis->ranks, key_of(rank)) == NULL) {
        rs_finding_add_rank(&candidate->finding, rank);
    }
}

/* Ranks are numbered without holes, so a member that is none of the known ones comes after them. */
static void suspect_unnamed(struct rs_candidate *candidate, const struct alibis *alibis, const struct rs_waits *waits)
{
    const struct rs_job *job = waits->scene.job;
    bool size_is_known = job->ranks.items[0]->who.world_size != RS_UNKNOWN;
    RS_VEC_FOR (comm, &job->comms) {
        size_is_known |= comm->size_is_stated && comm->size == job->world_size;
    }
    bool one_is_idle = false;
    for (int32_t slot = 0; slot < waits->scene.actor_count; slot++) {
        one_is_idle |= waits->scene.actors[slot].unfinished.count == 0;
    }
    if (waits->missing.count == 0 && !size_is_known && !one_is_idle) {
        suspect(candidate, alibis, job->world_size);
    }
    RS_VEC_FOR (rank, &waits->missing) {
        suspect(candidate, alibis, *rank);
    }
}

static void find_suspects(struct rs_candidate *candidate, const struct alibis *alibis, const struct rs_waits *waits,
                          bool only_if_awaited_alone)
{
    const struct rs_adjacency *backward = &waits->graph.backward;
    const struct rs_meeting *previous = NULL;
    bool has_unnamed = false;
    for (uint32_t edge = backward->first[waits->no_record]; edge < backward->first[waits->no_record + 1]; edge++) {
        const struct rs_meeting *meeting = rs_node_meeting(waits, backward->nodes[edge]);
        bool is_new = meeting != previous;
        previous = meeting;
        if (!is_new || (only_if_awaited_alone && rs_meeting_count_if(meeting, rs_attendee_holds_up) > 0)) {
            continue;
        }
        candidate->meeting = candidate->meeting != NULL ? candidate->meeting : meeting;
        has_unnamed |= rs_meeting_count(meeting, RS_PROGRESS_NO_RECORD) == 0;
        RS_VEC_FOR (attendee, &meeting->attendees) {
            if (attendee->progress == RS_PROGRESS_NO_RECORD && attendee->who.rank != RS_UNKNOWN) {
                suspect(candidate, alibis, attendee->who.rank);
            }
            has_unnamed |= attendee->progress == RS_PROGRESS_NO_RECORD && attendee->who.rank == RS_UNKNOWN;
        }
    }
    if (has_unnamed) {
        suspect_unnamed(candidate, alibis, waits);
    }
}

static void tell_unseen(struct rs_candidate *candidate, const struct rs_waits *waits, const char *members)
{
    candidate->finding.kind = RS_FINDING_STALLED_TRANSFER;
    candidate->grade = RS_GRADE_UNSEEN;
    candidate->finding.summary = rs_intern_format("The job is hung in %s, and the cause may lie with members that %s.",
                                                  rs_show_meeting(waits, candidate->meeting), members);
    candidate->finding.advice = "Ask again with the records of every rank.";
}

static void tell_dead(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    finding->ranks_are_culprits = true;
    finding->summary = rs_intern_format("%s left no record, and the waiting ends there.", rs_subject(finding));
    rs_finding_add_reason(finding, "no member that left a record is holding up %s",
                          rs_show_meeting(waits, candidate->meeting));
    rs_finding_add_reason(finding, "the rank that fails first often writes nothing");
    finding->advice = "Find that rank's host and read its logs. If its record does exist, ask again with it.";
}

void rs_explain_unrecorded(rs_candidates *candidates, const struct rs_waits *waits)
{
    struct alibis alibis = find_alibis(candidates, waits);
    enum rs_grade best = RS_GRADE_POSSIBLE;
    RS_VEC_FOR (candidate, candidates) {
        best = RS_MIN(best, candidate->grade);
    }
    struct rs_candidate *candidate = rs_candidates_add(candidates, RS_FINDING_DEAD_RANK, best);
    RS_VEC_PUSH(&candidate->nodes, waits->no_record);
    find_suspects(candidate, &alibis, waits, true);
    if (candidate->meeting == NULL) {
        candidate->grade = RS_GRADE_POSSIBLE;
        find_suspects(candidate, &alibis, waits, false);
    }
    /* When most files are missing, it is the copying that failed. */
    size_t missing = RS_MAX(waits->missing.count, candidate->finding.ranks.count);
    if (candidate->finding.ranks.count > 0 && missing <= (size_t)waits->scene.actor_count) {
        tell_dead(candidate, waits);
    } else {
        tell_unseen(candidate, waits, "left no record");
    }
    rs_map_free(&alibis.ranks);
}

void rs_explain_left_out(rs_candidates *candidates, const struct rs_waits *waits)
{
    struct rs_candidate *candidate = rs_candidates_add(candidates, RS_FINDING_STALLED_TRANSFER, RS_GRADE_UNSEEN);
    RS_VEC_PUSH(&candidate->nodes, waits->left_out);
    candidate->meeting = rs_busiest_meeting(waits, &candidate->nodes);
    tell_unseen(candidate, waits, "were not selected");
}
