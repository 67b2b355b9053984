#include "analyse/hang/deadlock.h"

#include "analyse/hang/history.h"
#include "analyse/hang/skip.h"
#include "base/intern.h"

#define ADVICE "Make every rank call these in the same order; the hardware is not at fault."

struct cycle {
    const struct rs_waits *waits;
    RS_VEC(const struct rs_blocked_op *) blocked_ops; /* those at which someone has arrived */
    struct rs_map inside;                             /* its nodes */
    rs_rank_set ranks;
};

static bool is_inside(const struct cycle *cycle, uint32_t node)
{
    return rs_map_find(&cycle->inside, (struct rs_key){.low = node}) != NULL;
}

static bool is_in_cycle(const struct cycle *cycle, const struct rs_participant *participant)
{
    return rs_participant_has_arrived(participant) &&
           is_inside(cycle, cycle->waits->first_op[participant->who.slot] + participant->index);
}

/* A host that runs ahead of its GPU may have enqueued a later call in the place of the one that it skipped. */
static bool is_missing(const struct rs_participant *participant)
{
    return participant->progress == RS_PROGRESS_ABSENT || participant->progress == RS_PROGRESS_QUEUED;
}

/* Blames the members that are absent because they skipped an earlier call, unless they are most of them. */
static bool blame_skip(struct rs_candidate *candidate, const struct cycle *cycle)
{
    struct rs_finding *finding = &candidate->finding;
    RS_VEC_FOR (blocked, &cycle->blocked_ops) {
        const struct rs_op *example = NULL;
        int32_t example_slot = RS_UNKNOWN;
        RS_VEC_FOR (participant, &(*blocked)->participants) {
            int32_t slot = participant->who.slot;
            const struct rs_op *skipped = is_missing(participant) ? rs_skipped_by(cycle->waits, *blocked, slot) : NULL;
            if (skipped != NULL) {
                example = skipped;
                example_slot = slot;
                RS_VEC_PUSH(&finding->ranks, participant->who.rank);
            }
        }
        if (example != NULL && 2 * finding->ranks.count <= (*blocked)->participants.count) {
            rs_rank_set_sort(&finding->ranks);
            finding->ranks_are_culprits = true;
            candidate->blocked = *blocked;
            rs_describe_skip(candidate, cycle->waits, example_slot, example);
            return true;
        }
        finding->ranks.count = 0;
    }
    return false;
}

/* If most of them call something new, the program has moved on, and their earlier calls prove nothing. */
static bool blame_changed_order(struct rs_candidate *candidate, const struct cycle *cycle)
{
    struct rs_finding *finding = &candidate->finding;
    size_t as_usual = 0;
    RS_VEC_FOR (blocked, &cycle->blocked_ops) {
        RS_VEC_FOR (participant, &(*blocked)->participants) {
            if (!is_in_cycle(cycle, participant)) {
                continue;
            }
            const struct rs_rank_state *state = &cycle->waits->snapshot.states[participant->who.slot];
            struct rs_call_period repeat = rs_call_period_at(state, participant->call->position, RS_LIKE_IN_SHAPE);
            if (!repeat.broken) {
                as_usual += repeat.period > 0;
                continue;
            }
            if (finding->ranks.count == 0) {
                const struct rs_op *usual = state->program.items[participant->call->position - repeat.period];
                candidate->blocked = *blocked;
                rs_finding_add_reason(
                    finding, "at this point rank %d used to call %s", participant->who.rank,
                    rs_show_call(cycle->waits, rs_op_comm(state->rank, usual), usual->kind, RS_UNKNOWN));
            }
            RS_VEC_PUSH(&finding->ranks, participant->who.rank);
        }
    }
    rs_rank_set_sort(&finding->ranks);
    if (finding->ranks.count > as_usual) {
        finding->ranks.count = 0;
        finding->reasons.count = 0;
    }
    return finding->ranks.count > 0;
}

/* Whether the rank's running operations did not hold back its next one in the previous period. */
static bool was_free_to_go_on(const struct rs_rank_state *state)
{
    size_t running = 0;
    while (running < state->unfinished.count && state->unfinished.items[running].progress == RS_PROGRESS_RUNNING) {
        running++;
    }
    uint32_t next =
        running < state->unfinished.count ? state->unfinished.items[running].position : (uint32_t)state->program.count;
    struct rs_call_period repeat = rs_call_period_at(state, next, RS_LIKE_IN_SHAPE);
    if (running == 0 || repeat.period == 0 || repeat.broken) {
        return false;
    }
    int64_t began_ns = state->program.items[next - repeat.period]->start_ns;
    for (size_t index = 0; index < running; index++) {
        uint32_t position = state->unfinished.items[index].position;
        if (position < repeat.period || began_ns == RS_NO_TIME ||
            began_ns >= state->program.items[position - repeat.period]->end_ns) {
            return false;
        }
    }
    return true;
}

static bool find_free_ranks(rs_nodes *roots, const struct cycle *cycle)
{
    size_t before = roots->count;
    RS_VEC_FOR (rank, &cycle->ranks) {
        int32_t slot = rs_job_slot(cycle->waits->snapshot.job, *rank);
        if (slot != RS_UNKNOWN && was_free_to_go_on(&cycle->waits->snapshot.states[slot])) {
            RS_VEC_PUSH(roots, (uint32_t)slot);
        }
    }
    return roots->count > before;
}

static size_t count_in_cycle(const struct cycle *cycle, const struct rs_blocked_op *blocked)
{
    size_t count = 0;
    RS_VEC_FOR (participant, &blocked->participants) {
        count += is_in_cycle(cycle, participant);
    }
    return count;
}

/* In a cycle of two operations, blames the smaller side. Only ranks that belong to both have a vote. */
static bool blame_minority(struct rs_candidate *candidate, const struct cycle *cycle)
{
    if (cycle->blocked_ops.count != 2) {
        return false;
    }
    const struct rs_blocked_op *const *blocked_ops = cycle->blocked_ops.items;
    size_t votes[] = {count_in_cycle(cycle, blocked_ops[0]), count_in_cycle(cycle, blocked_ops[1])};
    size_t fewer = votes[1] < votes[0];
    if (votes[0] == votes[1] || votes[fewer] == 0) {
        return false;
    }
    candidate->blocked = blocked_ops[fewer];
    RS_VEC_FOR (participant, &candidate->blocked->participants) {
        if (is_in_cycle(cycle, participant)) {
            rs_finding_add_rank(&candidate->finding, participant->who.rank);
        }
    }
    rs_finding_add_reason(&candidate->finding, "%zu other ranks that take part in both chose the other order",
                          votes[!fewer]);
    return true;
}

/* In a plain ring, each rank is as much the cause as any other. */
static void blame_all_or_none(struct rs_candidate *candidate, const struct cycle *cycle)
{
    struct rs_finding *finding = &candidate->finding;
    RS_VEC_FOR (blocked, &cycle->blocked_ops) {
        finding->ranks_are_culprits &= (*blocked)->participants.count == 2 && !cycle->waits->snapshot.from_dumps;
    }
    RS_VEC_APPEND(&finding->ranks, cycle->ranks.items, cycle->ranks.count);
    candidate->blocked = cycle->blocked_ops.items[0];
    finding->summary = rs_intern_format("%s wait for each other in a circle.", rs_subject(finding));
    rs_finding_add_reason(finding, "neither a majority nor their earlier calls show which order is the right one");
}

void rs_trace_cycle(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    uint32_t first = rs_blocked_op_node(waits, candidate->blocked);
    struct rs_approach approach = rs_digraph_approach(&waits->graph, &first, 1);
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
        const struct rs_blocked_op *blocked = rs_node_blocked_op(waits, node);
        node = approach.next[node];
        if (blocked != NULL) {
            RS_VEC_PUSH(&candidate->finding.chain,
                        rs_link_at(waits, blocked, rs_slot_rank(waits, rs_node_slot(waits, node))));
        }
    } while (node != first);
    rs_map_free(&exits);
    rs_approach_free(&approach);
}

static struct cycle survey(const struct rs_waits *waits, const uint32_t *nodes, size_t count)
{
    struct cycle cycle = {.waits = waits};
    const struct rs_blocked_op *any = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct rs_blocked_op *blocked = rs_node_blocked_op(waits, nodes[i]);
        rs_map_put(&cycle.inside, (struct rs_key){.low = nodes[i]}, 0);
        any = blocked != NULL ? blocked : any;
        if (blocked == NULL) {
            RS_VEC_PUSH(&cycle.ranks, rs_slot_rank(waits, rs_node_slot(waits, nodes[i])));
        } else if (rs_blocked_op_count_if(blocked, rs_participant_has_arrived) > 0) {
            RS_VEC_PUSH(&cycle.blocked_ops, blocked);
        }
    }
    rs_rank_set_sort(&cycle.ranks);
    if (cycle.blocked_ops.count == 0) {
        RS_VEC_PUSH(&cycle.blocked_ops, any);
    }
    return cycle;
}

/* A rank that was left behind in an operation also closes a cycle, if nothing shows that the others finished it. */
static const struct rs_blocked_op *find_unproven(const struct cycle *cycle)
{
    RS_VEC_FOR (blocked, &cycle->blocked_ops) {
        if (rs_blocked_op_predates_records(&cycle->waits->snapshot, *blocked)) {
            return *blocked;
        }
    }
    return NULL;
}

/* Gives false if a rank was free to go on, and adds those that were to `roots`. */
static bool describe_deadlock(struct rs_candidate *candidate, rs_nodes *roots, const struct cycle *cycle)
{
    struct rs_finding *finding = &candidate->finding;
    if (blame_skip(candidate, cycle)) {
        return true;
    }
    bool has_culprit = blame_changed_order(candidate, cycle);
    if (!has_culprit && find_free_ranks(roots, cycle)) {
        return false;
    }
    finding->ranks_are_culprits = true;
    finding->advice = ADVICE;
    if (has_culprit || blame_minority(candidate, cycle)) {
        finding->summary = rs_intern_format("%s called %s out of order, and closed a circle of waiting.",
                                            rs_subject(finding), rs_show_blocked_op(cycle->waits, candidate->blocked));
    } else {
        blame_all_or_none(candidate, cycle);
    }
    return true;
}

void rs_explain_cycle(rs_candidates *candidates, rs_nodes *roots, const struct rs_waits *waits, const uint32_t *nodes,
                      size_t count)
{
    struct cycle cycle = survey(waits, nodes, count);
    struct rs_candidate *candidate = rs_candidates_add(candidates, RS_FINDING_DEADLOCK, RS_GRADE_PLAIN);
    candidate->blocked = find_unproven(&cycle);
    if (candidate->blocked != NULL) {
        rs_candidate_describe_late_records(candidate, waits);
    }
    if (candidate->blocked != NULL || describe_deadlock(candidate, roots, &cycle)) {
        RS_VEC_PUSH(&candidate->nodes, rs_blocked_op_node(waits, candidate->blocked));
    } else {
        rs_candidate_free(candidate);
        candidates->count--;
    }
    RS_VEC_FREE(&cycle.blocked_ops);
    rs_map_free(&cycle.inside);
    RS_VEC_FREE(&cycle.ranks);
}
