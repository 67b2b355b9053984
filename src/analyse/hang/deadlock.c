#include "analyse/hang/deadlock.h"

#include "analyse/hang/habit.h"
#include "base/intern.h"

#define ADVICE "Make every rank call these in the same order; the hardware is not at fault."

struct circle {
    const struct rs_waits *waits;
    RS_VEC(const struct rs_meeting *) meetings; /* those at which someone has arrived */
    struct rs_map inside;                       /* its nodes */
    struct rs_finding members;                  /* only for its list of ranks */
};

static bool is_inside(const struct circle *circle, uint32_t node)
{
    return rs_map_find(&circle->inside, (struct rs_key){.low = node}) != NULL;
}

static bool is_in_circle(const struct circle *circle, const struct rs_attendee *attendee)
{
    return rs_attendee_has_arrived(attendee) &&
           is_inside(circle, circle->waits->first_op[attendee->who.slot] + attendee->place);
}

/* When most of them do something new, the program has moved on or the record is too short, and habit proves nothing. */
static bool blame_habit_breakers(struct rs_candidate *candidate, const struct circle *circle)
{
    struct rs_finding *finding = &candidate->finding;
    size_t faithful = 0;
    RS_VEC_FOR (meeting, &circle->meetings) {
        RS_VEC_FOR (attendee, &(*meeting)->attendees) {
            if (!is_in_circle(circle, attendee)) {
                continue;
            }
            const struct rs_actor *actor = &circle->waits->scene.actors[attendee->who.slot];
            struct rs_habit habit = rs_habit_at(actor, attendee->call->turn, RS_LIKE_IN_SHAPE);
            if (!habit.broken) {
                faithful += habit.period > 0;
                continue;
            }
            if (finding->ranks.count == 0) {
                const struct rs_op *usual = actor->program.items[attendee->call->turn - habit.period];
                candidate->meeting = *meeting;
                rs_finding_add_reason(
                    finding, "at this point rank %d used to call %s", attendee->who.rank,
                    rs_show_call(circle->waits, rs_op_comm(actor->rank, usual), usual->kind, RS_UNKNOWN));
            }
            rs_finding_add_rank(finding, attendee->who.rank);
        }
    }
    if (finding->ranks.count > faithful) {
        finding->ranks.count = 0;
        finding->reasons.count = 0;
    }
    return finding->ranks.count > 0;
}

/* Whether, the last time round, its next operation began while all that it is now running were still running. */
static bool was_free_to_go_on(const struct rs_actor *actor)
{
    size_t running = 0;
    while (running < actor->unfinished.count && actor->unfinished.items[running].progress == RS_PROGRESS_RUNNING) {
        running++;
    }
    uint32_t next =
        running < actor->unfinished.count ? actor->unfinished.items[running].turn : (uint32_t)actor->program.count;
    struct rs_habit habit = rs_habit_at(actor, next, RS_LIKE_IN_SHAPE);
    if (running == 0 || habit.period == 0 || habit.broken) {
        return false;
    }
    int64_t began_ns = actor->program.items[next - habit.period]->start_ns;
    for (size_t place = 0; place < running; place++) {
        uint32_t turn = actor->unfinished.items[place].turn;
        if (turn < habit.period || began_ns == RS_NO_TIME ||
            began_ns >= actor->program.items[turn - habit.period]->end_ns) {
            return false;
        }
    }
    return true;
}

static bool find_free_ranks(rs_nodes *roots, const struct circle *circle)
{
    size_t before = roots->count;
    RS_VEC_FOR (rank, &circle->members.ranks) {
        int32_t slot = rs_job_slot(circle->waits->scene.job, *rank);
        if (slot != RS_UNKNOWN && was_free_to_go_on(&circle->waits->scene.actors[slot])) {
            RS_VEC_PUSH(roots, (uint32_t)slot);
        }
    }
    return roots->count > before;
}

static size_t count_in_circle(const struct circle *circle, const struct rs_meeting *meeting)
{
    size_t count = 0;
    RS_VEC_FOR (attendee, &meeting->attendees) {
        count += is_in_circle(circle, attendee);
    }
    return count;
}

/* Of two operations, only the ranks that owe the other one have a vote: the rest would be there in either order. */
static bool blame_the_outvoted(struct rs_candidate *candidate, const struct circle *circle)
{
    if (circle->meetings.count != 2) {
        return false;
    }
    const struct rs_meeting *const *meetings = circle->meetings.items;
    size_t votes[] = {count_in_circle(circle, meetings[0]), count_in_circle(circle, meetings[1])};
    size_t fewer = votes[1] < votes[0];
    if (votes[0] == votes[1] || votes[fewer] == 0) {
        return false;
    }
    candidate->meeting = meetings[fewer];
    RS_VEC_FOR (attendee, &candidate->meeting->attendees) {
        if (is_in_circle(circle, attendee)) {
            rs_finding_add_rank(&candidate->finding, attendee->who.rank);
        }
    }
    rs_finding_add_reason(&candidate->finding, "%zu other ranks that take part in both chose the other order",
                          votes[!fewer]);
    return true;
}

/* In a plain ring, each rank is as much the cause as any other. */
static void blame_all_or_none(struct rs_candidate *candidate, const struct circle *circle)
{
    struct rs_finding *finding = &candidate->finding;
    RS_VEC_FOR (meeting, &circle->meetings) {
        finding->ranks_are_culprits &= (*meeting)->attendees.count == 2 && !circle->waits->scene.is_snapshot;
    }
    RS_VEC_APPEND(&finding->ranks, circle->members.ranks.items, circle->members.ranks.count);
    candidate->meeting = circle->meetings.items[0];
    finding->summary = rs_intern_format("%s wait for each other in a circle.", rs_subject(finding));
    rs_finding_add_reason(finding, "neither a majority nor their earlier calls show which order is the right one");
}

/* The shortest way from the cause's meeting round to itself. */
static void trace_circle(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    uint32_t first = rs_meeting_node(waits, candidate->meeting);
    struct rs_approach approach = rs_graph_approach(&waits->graph, &first, 1);
    struct rs_map exits = {0};
    for (uint32_t edge = waits->graph.forward.first[first]; edge < waits->graph.forward.first[first + 1]; edge++) {
        rs_map_put(&exits, (struct rs_key){.low = waits->graph.forward.nodes[edge]}, 0);
    }
    size_t nearest = 0;
    while (rs_map_find(&exits, (struct rs_key){.low = approach.nodes.items[nearest]}) == NULL) {
        nearest++;
    }
    approach.next[first] = approach.nodes.items[nearest];
    uint32_t node = first;
    do {
        const struct rs_meeting *meeting = rs_node_meeting(waits, node);
        node = approach.next[node];
        if (meeting != NULL) {
            RS_VEC_PUSH(&candidate->finding.chain,
                        rs_link_at(waits, meeting, rs_slot_rank(waits, rs_node_slot(waits, node))));
        }
    } while (node != first);
    rs_map_free(&exits);
    rs_approach_free(&approach);
}

static struct circle survey(const struct rs_waits *waits, const uint32_t *nodes, size_t count)
{
    struct circle circle = {.waits = waits};
    const struct rs_meeting *any = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct rs_meeting *meeting = rs_node_meeting(waits, nodes[i]);
        rs_map_put(&circle.inside, (struct rs_key){.low = nodes[i]}, 0);
        any = meeting != NULL ? meeting : any;
        if (meeting == NULL) {
            rs_finding_add_rank(&circle.members, rs_slot_rank(waits, rs_node_slot(waits, nodes[i])));
        } else if (rs_meeting_count_if(meeting, rs_attendee_has_arrived) > 0) {
            RS_VEC_PUSH(&circle.meetings, meeting);
        }
    }
    if (circle.meetings.count == 0) {
        RS_VEC_PUSH(&circle.meetings, any);
    }
    return circle;
}

/* A rank that was left behind in an operation also closes a circle, if nothing shows that the others finished it. */
static const struct rs_meeting *find_unproven(const struct circle *circle)
{
    RS_VEC_FOR (meeting, &circle->meetings) {
        if (rs_meeting_predates_records(&circle->waits->scene, *meeting)) {
            return *meeting;
        }
    }
    return NULL;
}

/* Gives false if a rank was free to go on, and adds those that were to `roots`. */
static bool tell_deadlock(struct rs_candidate *candidate, rs_nodes *roots, const struct circle *circle)
{
    struct rs_finding *finding = &candidate->finding;
    bool has_culprit = blame_habit_breakers(candidate, circle);
    if (!has_culprit && find_free_ranks(roots, circle)) {
        return false;
    }
    finding->ranks_are_culprits = true;
    finding->advice = ADVICE;
    if (has_culprit || blame_the_outvoted(candidate, circle)) {
        finding->summary = rs_intern_format("%s called %s out of order, and closed a circle of waiting.",
                                            rs_subject(finding), rs_show_meeting(circle->waits, candidate->meeting));
    } else {
        blame_all_or_none(candidate, circle);
    }
    trace_circle(candidate, circle->waits);
    return true;
}

void rs_explain_cycle(rs_candidates *candidates, rs_nodes *roots, const struct rs_waits *waits, const uint32_t *nodes,
                      size_t count)
{
    struct circle circle = survey(waits, nodes, count);
    struct rs_candidate *candidate = rs_candidates_add(candidates, RS_FINDING_DEADLOCK, RS_GRADE_PLAIN);
    candidate->meeting = find_unproven(&circle);
    if (candidate->meeting != NULL) {
        rs_candidate_tell_late_records(candidate, waits);
    }
    if (candidate->meeting != NULL || tell_deadlock(candidate, roots, &circle)) {
        RS_VEC_PUSH(&candidate->nodes, rs_meeting_node(waits, candidate->meeting));
    } else {
        rs_candidate_free(candidate);
        candidates->count--;
    }
    RS_VEC_FREE(&circle.meetings);
    rs_map_free(&circle.inside);
    rs_finding_free(&circle.members);
}
