#include "analyse/hang/candidate.h"

#include "base/intern.h"

#include <inttypes.h>

#define MAX_CHAIN_LINKS 16

struct rs_candidate *rs_candidates_add(rs_candidates *candidates, enum rs_finding_kind kind, enum rs_grade grade)
{
    struct rs_finding finding = {.kind = kind, .lost_ns = RS_UNKNOWN, .onset_ns = RS_NO_TIME};
    return RS_VEC_PUSH(candidates, (struct rs_candidate){.finding = finding, .grade = grade});
}

void rs_candidate_free(struct rs_candidate *candidate)
{
    rs_finding_free(&candidate->finding);
    RS_VEC_FREE(&candidate->nodes);
}

void rs_candidates_free(rs_candidates *candidates)
{
    RS_VEC_FOR (candidate, candidates) {
        rs_candidate_free(candidate);
    }
    RS_VEC_FREE(candidates);
}

void rs_add_last_call(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    const struct rs_rank_state *state = rs_candidate_example(candidate, waits);
    if (state->program.count > 0) {
        rs_finding_add_reason(&candidate->finding, "the last call on record for rank %d is %s", state->rank->who.rank,
                              rs_show_op(waits, (int32_t)candidate->nodes.items[0], *RS_VEC_LAST(&state->program)));
    }
}

const char *rs_show_stack_advice(const struct rs_rank *rank, const char *often)
{
    const char *pid = rank->who.pid == RS_UNKNOWN ? "" : rs_intern_format(" --pid %d", rank->who.pid);
    return rs_intern_format("See where rank %d is with 'py-spy dump%s': %s.", rank->who.rank, pid, often);
}

static const char *label_of(const struct rs_waits *waits, uint32_t comm)
{
    return rs_comm_label(&waits->snapshot.job->comms.items[comm]);
}

const char *rs_show_call(const struct rs_waits *waits, uint32_t comm, uint8_t kind, int64_t seq)
{
    const char *number = seq == RS_UNKNOWN ? "" : rs_intern_format(" #%" PRId64, seq);
    if (comm == RS_NO_COMM) {
        return rs_intern_format("%s%s", rs_op_kind_name(kind), number);
    }
    return rs_intern_format("%s%s on %s", rs_op_kind_name(kind), number, rs_show_comm(label_of(waits, comm)));
}

const char *rs_show_blocked_op(const struct rs_waits *waits, const struct rs_blocked_op *blocked)
{
    uint8_t kind = rs_participant_kind(blocked, rs_blocked_op_waiter(blocked));
    return rs_show_call(waits, blocked->queue->comm, kind, blocked->call->seq);
}

const char *rs_show_op(const struct rs_waits *waits, int32_t slot, const struct rs_op *op)
{
    return rs_show_call(waits, rs_op_comm(waits->snapshot.states[slot].rank, op), op->kind, op->seq);
}

const struct rs_blocked_op *rs_busiest_blocked_op(const struct rs_waits *waits, const rs_nodes *nodes)
{
    const struct rs_adjacency *backward = &waits->graph.backward;
    bool *counted = rs_alloc(waits->graph.node_count, sizeof *counted);
    const struct rs_blocked_op *busiest = NULL;
    int32_t most = -1;
    RS_VEC_FOR (node, nodes) {
        for (uint32_t edge = backward->first[*node]; edge < backward->first[*node + 1]; edge++) {
            const struct rs_blocked_op *blocked = rs_node_blocked_op(waits, backward->nodes[edge]);
            if (blocked == NULL || counted[backward->nodes[edge]]) {
                continue;
            }
            counted[backward->nodes[edge]] = true;
            int32_t arrived = rs_blocked_op_count_if(blocked, rs_participant_has_arrived);
            busiest = arrived > most ? blocked : busiest;
            most = RS_MAX(most, arrived);
        }
    }
    free(counted);
    return busiest;
}

void rs_candidate_describe_late_records(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    candidate->grade = RS_GRADE_UNSEEN;
    finding->kind = RS_FINDING_STALLED_TRANSFER;
    finding->ranks_are_culprits = false;
    finding->summary = rs_intern_format("The job is hung in %s, but the records begin too late to show why.",
                                        rs_show_blocked_op(waits, candidate->blocked));
    rs_finding_add_reason(finding, "members with no record of it may have finished it before the records begin");
    finding->advice = "Ask again with records from before the hang, as with an earlier --since.";
}

struct rs_chain_link rs_link_at(const struct rs_waits *waits, const struct rs_blocked_op *blocked, int32_t waits_for)
{
    struct rs_chain_link link = {.waits_for = waits_for, .comm = label_of(waits, blocked->queue->comm)};
    const struct rs_participant *waiter = rs_blocked_op_waiter(blocked);
    bool any_arrived = rs_participant_has_arrived(waiter);
    RS_VEC_FOR (participant, &blocked->participants) {
        bool is_waiting =
            any_arrived ? rs_participant_has_arrived(participant) : rs_participant_is_unfinished(participant);
        if (is_waiting && participant->who.rank != waits_for && link.waiters++ == 0) {
            waiter = participant;
        }
    }
    link.waiter = waiter->who.rank;
    link.kind = rs_participant_kind(blocked, waiter);
    link.seq = waiter->call->seq;
    link.wait_ns = rs_rank_stall(&waits->snapshot, &waits->snapshot.states[waiter->who.slot]);
    return link;
}

/* The first culprit that the candidate's blocked operation waits for; RS_UNKNOWN if there are no culprits. */
static int32_t awaited_at(const struct rs_candidate *candidate)
{
    if (!candidate->finding.ranks_are_culprits) {
        return RS_UNKNOWN;
    }
    struct rs_map awaited = {0};
    RS_VEC_FOR (participant, &candidate->blocked->participants) {
        if (participant->progress != RS_PROGRESS_FINISHED || candidate->blocked->is_mismatched) {
            rs_map_put(&awaited, (struct rs_key){.low = (uint64_t)participant->who.rank}, 0);
        }
    }
    int32_t first = candidate->finding.ranks.items[0];
    for (size_t i = candidate->finding.ranks.count; i-- > 0;) {
        int32_t rank = candidate->finding.ranks.items[i];
        first = rs_map_find(&awaited, (struct rs_key){.low = (uint64_t)rank}) != NULL ? rank : first;
    }
    rs_map_free(&awaited);
    return first;
}

static bool is_waited_in(const struct rs_blocked_op *blocked)
{
    return blocked != NULL && rs_participant_has_arrived(rs_blocked_op_waiter(blocked));
}

static void add_link(struct rs_finding *finding, struct rs_chain_link link)
{
    if (link.waiters > 0) {
        RS_VEC_PUSH(&finding->chain, link);
    }
}

/* Builds the chain, starting from the victims that are furthest from the cause. */
static void trace_chain(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    uint32_t goal = rs_blocked_op_node(waits, candidate->blocked);
    struct rs_approach approach = rs_digraph_approach(&waits->graph, &goal, 1);
    size_t furthest = approach.nodes.count - 1;
    while (furthest > 0 && !is_waited_in(rs_node_blocked_op(waits, approach.nodes.items[furthest]))) {
        furthest--;
    }
    for (uint32_t node = approach.nodes.items[furthest]; node != goal; node = approach.next[node]) {
        const struct rs_blocked_op *blocked = rs_node_blocked_op(waits, node);
        if (blocked != NULL) {
            add_link(finding,
                     rs_link_at(waits, blocked, rs_slot_rank(waits, rs_node_slot(waits, approach.next[node]))));
        }
    }
    add_link(finding, rs_link_at(waits, candidate->blocked, awaited_at(candidate)));
    rs_approach_free(&approach);
}

static void shorten_chain(struct rs_finding *finding)
{
    if (finding->chain.count > MAX_CHAIN_LINKS) {
        struct rs_chain_link *kept = &finding->chain.items[finding->chain.count - MAX_CHAIN_LINKS];
        memmove(finding->chain.items, kept, MAX_CHAIN_LINKS * sizeof *kept);
        finding->chain.count = MAX_CHAIN_LINKS;
    }
}

static void count_the_stuck(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    const struct rs_snapshot *snapshot = &waits->snapshot;
    struct rs_finding *finding = &candidate->finding;
    struct rs_approach approach = rs_digraph_approach(&waits->graph, candidate->nodes.items, candidate->nodes.count);
    for (int32_t slot = 0; slot < snapshot->rank_count; slot++) {
        const struct rs_rank_state *state = &snapshot->states[slot];
        size_t count = rs_rank_died_first(state) ? 0 : state->unfinished.count;
        if (count > 0 && approach.next[waits->first_op[slot] + count - 1] != RS_NO_NODE) {
            finding->stuck_ranks++;
            finding->lost_ns = RS_MAX(finding->lost_ns, rs_rank_stall(snapshot, state));
        }
    }
    rs_approach_free(&approach);
    rs_finding_add_int(finding, "stuck_ranks", finding->stuck_ranks);
}

static void describe_blocked_op(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    const struct rs_blocked_op *blocked = candidate->blocked;
    const struct rs_participant *waiter = rs_blocked_op_waiter(blocked);
    const struct rs_comm *comm = &waits->snapshot.job->comms.items[blocked->queue->comm];
    rs_finding_add_text(finding, "comm", comm->id);
    rs_finding_add_text(finding, "op", rs_op_kind_name(rs_participant_kind(blocked, waiter)));
    if (waiter->call->seq != RS_UNKNOWN) {
        rs_finding_add_int(finding, "seq", waiter->call->seq);
    }
    finding->onset_ns = finding->onset_ns != RS_NO_TIME ? finding->onset_ns : rs_op_time(waiter->call->op);
    const char *stack = rs_op_detail(waits->snapshot.states[waiter->who.slot].rank, waiter->call->op).stack;
    if (finding->stack == NULL && stack != NULL) {
        finding->stack = stack;
        rs_finding_add_reason(finding, "the stack is where rank %d waits", waiter->who.rank);
    }
}

void rs_candidate_complete(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    if (candidate->blocked != NULL) {
        describe_blocked_op(candidate, waits);
        if (candidate->finding.chain.count == 0) {
            trace_chain(candidate, waits);
        }
    }
    /* A job that ended within --hang-after stood still too briefly to say anything about a host. */
    candidate->finding.clears_hosts |= !waits->snapshot.standstill.is_overdue;
    shorten_chain(&candidate->finding);
    count_the_stuck(candidate, waits);
}
