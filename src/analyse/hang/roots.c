#include "analyse/hang/roots.h"

#include "analyse/hang/death.h"
#include "analyse/hang/idle.h"
#include "analyse/hang/skip.h"
#include "base/intern.h"
#include "base/units.h"

/* The call that the first of them owes, which for a transfer is the other end of the one that waits. */
static const char *show_owed(const struct rs_candidate *candidate, const struct rs_waits *waits)
{
    const struct rs_blocked_op *blocked = candidate->blocked;
    const struct rs_participant *participant =
        blocked != NULL ? rs_blocked_op_participant(blocked, (int32_t)candidate->nodes.items[0]) : NULL;
    if (participant == NULL || participant->progress != RS_PROGRESS_ABSENT) {
        return "the next operation";
    }
    return rs_show_call(waits, blocked->queue->comm, rs_participant_kind(blocked, participant), blocked->call->seq);
}

static void describe_never_enqueued(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    const struct rs_rank_state *state = rs_candidate_example(candidate, waits);
    int32_t rank = state->rank->who.rank;
    int32_t absent = candidate->blocked == NULL ? 0 : rs_blocked_op_count(candidate->blocked, RS_PROGRESS_ABSENT);
    finding->summary = rs_intern_format("%s never called %s.", rs_subject(finding), show_owed(candidate, waits));
    if (finding->ranks.count > 1 && (size_t)absent != finding->ranks.count) {
        finding->summary = rs_intern_format("%s stopped making calls; rank %d owes %s.", rs_subject(finding), rank,
                                            show_owed(candidate, waits));
    }
    int64_t idle_ns = rs_rank_stall(&waits->snapshot, state);
    if (state->stop_reason == RS_STOP_FEWER_CALLS) {
        rs_finding_add_reason(finding,
                              "the host of rank %d stopped where its peers, with the same work unfinished, "
                              "went on",
                              rank);
    } else if (state->unfinished.count > 0) {
        rs_finding_add_reason(finding, "what rank %d has unfinished did not hold it back in earlier steps", rank);
    } else if (idle_ns != RS_UNKNOWN) {
        rs_finding_add_reason(finding, "rank %d is alive and waits for nobody, but has been idle for %s", rank,
                              rs_show_duration(idle_ns).text);
    } else {
        rs_finding_add_reason(finding, "rank %d has nothing unfinished, so it waits for nobody", rank);
    }
    rs_add_last_call(candidate, waits);
    finding->advice = rs_show_stack_advice(state->rank, "often a data loader, a lock or a branch that skips the call");
    int32_t slot = (int32_t)candidate->nodes.items[0];
    bool is_alone = candidate->blocked != NULL && finding->ranks.count == 1;
    const struct rs_op *skipped = is_alone ? rs_skipped_by(waits, candidate->blocked, slot) : NULL;
    if (skipped != NULL) {
        rs_describe_skip(candidate, waits, slot, skipped);
    }
}

static const struct rs_op *first_queued(const struct rs_rank_state *state)
{
    RS_VEC_FOR (unfinished, &state->unfinished) {
        if (unfinished->progress == RS_PROGRESS_QUEUED) {
            return unfinished->op;
        }
    }
    return NULL;
}

static void describe_never_started(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    const struct rs_rank_state *state = rs_candidate_example(candidate, waits);
    const struct rs_op *op = first_queued(state);
    const char *call = rs_show_op(waits, (int32_t)candidate->nodes.items[0], op);
    finding->summary =
        finding->ranks.count == 1
            ? rs_intern_format("%s called %s, but its GPU never started it.", rs_subject(finding), call)
            : rs_intern_format("%s made their calls, but their GPUs never started them.", rs_subject(finding));
    rs_finding_add_reason(finding,
                          "no other communication stands before %s on rank %d, so compute or the GPU itself "
                          "is stuck",
                          call, state->rank->who.rank);
    finding->stack = rs_op_detail(state->rank, op).stack;
    finding->advice = "Run nvidia-smi or rocm-smi there, and look for Xid errors in the kernel log.";
    finding->ranks_are_culprits =
        candidate->nodes.count < (size_t)waits->snapshot.rank_count || candidate->nodes.count == 1;
}

static void describe_left_behind(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    const struct rs_rank_state *state = rs_candidate_example(candidate, waits);
    const struct rs_op *op = state->unfinished.items[0].op;
    finding->summary =
        rs_intern_format("%s never finished work that the other members did finish.", rs_subject(finding));
    rs_finding_add_reason(finding, "rank %d got no further than %s, with %zu unfinished in all", state->rank->who.rank,
                          rs_show_op(waits, (int32_t)candidate->nodes.items[0], op), state->unfinished.count);
    rs_finding_add_reason(finding, "it waits for nobody, so its GPU has failed or its last data never came");
    finding->stack = rs_op_detail(state->rank, op).stack;
    finding->advice = "Look for CUDA errors in that rank's log, and for Xid and network errors in its host's.";
}

static void describe_blind(struct rs_candidate *candidate, RS_UNUSED const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    finding->ranks_are_culprits = false;
    candidate->ranks_are_suspects = true;
    finding->summary = rs_intern_format("The job is hung, but a gap in the record of %s hides the cause.",
                                        rs_show_rank_set(&finding->ranks));
    rs_finding_add_reason(finding, "the waiting leads there, and a call made in the gap would not show");
    finding->advice = "Take a stack from there with 'py-spy dump' before blaming anyone.";
}

static void describe_unrecorded(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    finding->ranks_are_culprits = false;
    candidate->ranks_are_suspects = true;
    finding->summary = rs_intern_format("The job is hung, but the record of %s ends too early to show the cause.",
                                        rs_show_rank_set(&finding->ranks));
    rs_finding_add_reason(finding, "the others went on finishing collectives with rank %d after its record ends",
                          rs_candidate_example(candidate, waits)->rank->who.rank);
    finding->advice =
        "See whether that process is alive, and whether its disk is full or the copy of its trace is old.";
}

/* Roots of one type share a candidate. */
enum root_type {
    FAILED,
    CRASHED,
    GONE,
    GONE_BEFORE,
    HOST_LOST,
    NEVER_ENQUEUED,
    NEVER_STARTED,
    LEFT_BEHIND,
    UNSURE_ENQUEUED,
    UNSURE_STARTED,
    IDLE_AS_USUAL,
    BLIND,
    UNRECORDED,
    ROOT_TYPES
};

static const struct {
    enum rs_finding_kind kind;
    enum rs_grade grade;
    enum rs_basis basis;
    void (*describe)(struct rs_candidate *candidate, const struct rs_waits *waits);
} types[ROOT_TYPES] = {
    [FAILED] = {RS_FINDING_DEAD_RANK, RS_GRADE_PLAIN, RS_BASIS_ENDING, rs_describe_failure},
    [CRASHED] = {RS_FINDING_DEAD_RANK, RS_GRADE_LIKELY, RS_BASIS_ENDING, rs_describe_failure},
    [GONE] = {RS_FINDING_DEAD_RANK, RS_GRADE_PLAIN, RS_BASIS_HEARTBEAT, rs_describe_death},
    [GONE_BEFORE] = {RS_FINDING_DEAD_RANK, RS_GRADE_POSSIBLE, RS_BASIS_HEARTBEAT, rs_describe_death},
    [HOST_LOST] = {RS_FINDING_DEAD_RANK, RS_GRADE_POSSIBLE, RS_BASIS_WAIT, rs_describe_death},
    [NEVER_ENQUEUED] = {RS_FINDING_NEVER_ENQUEUED, RS_GRADE_PLAIN, RS_BASIS_WAIT, describe_never_enqueued},
    [NEVER_STARTED] = {RS_FINDING_NEVER_STARTED, RS_GRADE_PLAIN, RS_BASIS_WAIT, describe_never_started},
    [LEFT_BEHIND] = {RS_FINDING_STALLED_TRANSFER, RS_GRADE_PLAIN, RS_BASIS_WAIT, describe_left_behind},
    [UNSURE_ENQUEUED] = {RS_FINDING_NEVER_ENQUEUED, RS_GRADE_LIKELY, RS_BASIS_WAIT, describe_never_enqueued},
    [UNSURE_STARTED] = {RS_FINDING_NEVER_STARTED, RS_GRADE_LIKELY, RS_BASIS_WAIT, describe_never_started},
    [IDLE_AS_USUAL] = {RS_FINDING_NEVER_ENQUEUED, RS_GRADE_AS_USUAL, RS_BASIS_WAIT, describe_never_enqueued},
    [BLIND] = {RS_FINDING_STALLED_TRANSFER, RS_GRADE_UNSEEN, RS_BASIS_WAIT, describe_blind},
    [UNRECORDED] = {RS_FINDING_STALLED_TRANSFER, RS_GRADE_UNSEEN, RS_BASIS_WAIT, describe_unrecorded},
};

static bool follows_untimed(const struct rs_rank_state *state)
{
    size_t position = state->unfinished.count > 0 ? state->unfinished.items[0].position : state->program.count;
    const struct rs_op *before = position > 0 ? state->program.items[position - 1] : NULL;
    return before != NULL && rs_op_passes_for_done(before) && before->end_ns == RS_NO_TIME;
}

/* ROOT_TYPES for a rank that has not stopped, or that waits in a set-up. */
static enum root_type type_of(const struct rs_waits *waits, int32_t slot)
{
    const struct rs_rank_state *state = &waits->snapshot.states[slot];
    static const enum root_type by_reason[] = {
        [RS_STOP_BUSY] = ROOT_TYPES,     [RS_STOP_FAILED] = FAILED,           [RS_STOP_CRASHED] = CRASHED,
        [RS_STOP_GONE] = GONE,           [RS_STOP_GONE_BEFORE] = GONE_BEFORE, [RS_STOP_UNRECORDED] = UNRECORDED,
        [RS_STOP_HOST_LOST] = HOST_LOST, [RS_STOP_LEFT_BEHIND] = LEFT_BEHIND,
    };
    if (state->stop_reason != RS_STOP_NONE && state->stop_reason != RS_STOP_FEWER_CALLS) {
        return by_reason[state->stop_reason];
    }
    if (rs_rank_is_joining(state)) {
        return ROOT_TYPES;
    }
    if (state->blind) {
        return BLIND;
    }
    if (first_queued(state) != NULL) {
        return follows_untimed(state) ? UNSURE_STARTED : NEVER_STARTED;
    }
    if (rs_is_idle_as_usual(waits, slot)) {
        return IDLE_AS_USUAL;
    }
    return follows_untimed(state) ? UNSURE_ENQUEUED : NEVER_ENQUEUED;
}

/* Puts first the lowest of the ranks that the candidate's blocked operation waits for. */
static void choose_example(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    bool *awaited = rs_alloc(waits->snapshot.rank_count, sizeof *awaited);
    for (size_t i = 0; candidate->blocked != NULL && i < candidate->blocked->participants.count; i++) {
        const struct rs_participant *participant = &candidate->blocked->participants.items[i];
        if (participant->who.slot != RS_UNKNOWN) {
            awaited[participant->who.slot] = participant->progress != RS_PROGRESS_FINISHED;
        }
    }
    uint32_t *first = candidate->nodes.items;
    RS_VEC_FOR (node, &candidate->nodes) {
        if (awaited[*node] > awaited[*first] || (awaited[*node] == awaited[*first] && *node < *first)) {
            uint32_t displaced = *first;
            *first = *node;
            *node = displaced;
        }
    }
    free(awaited);
}

/* A root that was found inside a cycle has no edges to it, so its unfinished operations are listed as well. */
static void add_own_operations(struct rs_candidate *candidate, const struct rs_waits *waits, rs_nodes *nodes)
{
    RS_VEC_FOR (slot, &candidate->nodes) {
        RS_VEC_PUSH(nodes, *slot);
        for (uint32_t index = 0; index < waits->snapshot.states[*slot].unfinished.count; index++) {
            RS_VEC_PUSH(nodes, waits->first_op[*slot] + index);
        }
    }
}

/*
 * Whether the accusation rests only on a missing call, which may lie before the records begin. That is ruled out if
 * most members are still in the operation.
 */
static bool may_have_finished_unseen(const struct rs_candidate *candidate, const struct rs_waits *waits)
{
    const struct rs_blocked_op *blocked = candidate->blocked;
    bool has_exited = rs_candidate_example(candidate, waits)->ending.kind == RS_ENDING_ORDERLY;
    bool rests_on_absence = candidate->finding.kind == RS_FINDING_NEVER_ENQUEUED ||
                            (candidate->finding.kind == RS_FINDING_DEAD_RANK && has_exited);
    return rests_on_absence && blocked != NULL && rs_blocked_op_predates_records(&waits->snapshot, blocked) &&
           rs_blocked_op_count(blocked, RS_PROGRESS_ABSENT) >=
               rs_blocked_op_count_if(blocked, rs_participant_is_unfinished);
}

/* Dumps do not show exits, so where all ranks but one are idle, they may have ended in good order. */
static bool may_be_extra_call(const struct rs_candidate *candidate, const struct rs_waits *waits)
{
    size_t idle = candidate->finding.ranks.count;
    return waits->snapshot.from_dumps && candidate->finding.kind == RS_FINDING_NEVER_ENQUEUED && idle > 1 &&
           idle + 1 == (size_t)waits->snapshot.job->world_size && candidate->blocked != NULL &&
           rs_blocked_op_count_if(candidate->blocked, rs_participant_is_unfinished) == 1;
}

static void describe_lone_call(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    finding->ranks.count = 0;
    rs_finding_add_rank(finding, rs_blocked_op_waiter(candidate->blocked)->who.rank);
    finding->ranks_are_culprits = false;
    candidate->ranks_are_suspects = true;
    finding->summary = rs_intern_format("%s alone called %s, which may be one call too many.", rs_subject(finding),
                                        rs_show_blocked_op(waits, candidate->blocked));
    rs_finding_add_reason(finding, "no other rank has anything unfinished, and dumps do not say whether they ended");
    finding->advice = "See in the logs whether the other ranks ended in good order, or all stopped at one point.";
}

static void explain_type(rs_candidates *candidates, const struct rs_waits *waits, enum root_type type, rs_nodes slots)
{
    struct rs_candidate *candidate = rs_candidates_add(candidates, types[type].kind, types[type].grade);
    candidate->basis = types[type].basis;
    candidate->nodes = slots;
    candidate->finding.ranks_are_culprits = true;
    RS_VEC_FOR (slot, &slots) {
        rs_finding_add_rank(&candidate->finding, rs_slot_rank(waits, (int32_t)*slot));
    }
    rs_nodes nodes = {0};
    add_own_operations(candidate, waits, &nodes);
    candidate->blocked = rs_busiest_blocked_op(waits, &nodes);
    choose_example(candidate, waits);
    if (may_have_finished_unseen(candidate, waits)) {
        rs_candidate_describe_late_records(candidate, waits);
    } else if (may_be_extra_call(candidate, waits)) {
        describe_lone_call(candidate, waits);
    } else {
        types[type].describe(candidate, waits);
    }
    RS_VEC_APPEND(&candidate->nodes, nodes.items, nodes.count);
    RS_VEC_FREE(&nodes);
}

/* A host that is lost takes all its ranks with it, awaited or not. */
static void add_rest_of_hosts(rs_nodes *slots, const struct rs_snapshot *snapshot)
{
    struct rs_map hosts = {0};
    RS_VEC_FOR (slot, slots) {
        rs_map_put(&hosts, (struct rs_key){.low = (uintptr_t)snapshot->states[*slot].rank->who.host}, 0);
    }
    slots->count = 0;
    RS_FOR_EACH_STATE (state, snapshot) {
        if (rs_map_find(&hosts, (struct rs_key){.low = (uintptr_t)state->rank->who.host}) != NULL) {
            RS_VEC_PUSH(slots, (uint32_t)(state - snapshot->states));
        }
    }
    rs_map_free(&hosts);
}

static bool never_joined(const rs_candidates *candidates, int32_t rank)
{
    const struct rs_finding *first = candidates->count > 0 ? &candidates->items[0].finding : NULL;
    return first != NULL && first->kind == RS_FINDING_NEVER_JOINED && first->ranks_are_culprits &&
           rs_rank_set_has(&first->ranks, rank);
}

void rs_explain_roots(rs_candidates *candidates, const struct rs_waits *waits, const rs_nodes *roots)
{
    rs_nodes slots[ROOT_TYPES + 1] = {0};
    RS_VEC_FOR (root, roots) {
        enum root_type type = type_of(waits, (int32_t)*root);
        bool is_idle = type != ROOT_TYPES && types[type].kind == RS_FINDING_NEVER_ENQUEUED;
        if (!is_idle || !never_joined(candidates, rs_slot_rank(waits, (int32_t)*root))) {
            RS_VEC_PUSH(&slots[type], *root);
        }
    }
    /* While a rank that is still working is awaited too, records that end early may only be late. */
    if (slots[ROOT_TYPES].count > 0) {
        RS_VEC_FREE(&slots[HOST_LOST]);
    }
    add_rest_of_hosts(&slots[HOST_LOST], &waits->snapshot);
    for (enum root_type type = 0; type < ROOT_TYPES; type++) {
        if (slots[type].count > 0) {
            explain_type(candidates, waits, type, slots[type]);
        }
    }
    RS_VEC_FREE(&slots[ROOT_TYPES]);
}
