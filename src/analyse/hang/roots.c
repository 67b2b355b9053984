#include "analyse/hang/roots.h"

#include "base/intern.h"
#include "base/units.h"

static const struct rs_rank_state *first_state(const struct rs_candidate *candidate, const struct rs_waits *waits)
{
    return &waits->snapshot.states[candidate->nodes.items[0]];
}

static const struct rs_participant *participant_of(const struct rs_blocked_op *blocked, uint32_t slot)
{
    for (size_t i = 0; blocked != NULL && i < blocked->participants.count; i++) {
        if (blocked->participants.items[i].who.slot == (int32_t)slot) {
            return &blocked->participants.items[i];
        }
    }
    return NULL;
}

static void say_last_call(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    const struct rs_rank_state *state = first_state(candidate, waits);
    if (state->program.count > 0) {
        rs_finding_add_reason(&candidate->finding, "the last call on record for rank %d is %s", state->rank->who.rank,
                              rs_show_op(waits, (int32_t)candidate->nodes.items[0], *RS_VEC_LAST(&state->program)));
    }
}

/* The call that the first of them owes, which for a transfer is the other end of the one that waits. */
static const char *show_owed(const struct rs_candidate *candidate, const struct rs_waits *waits)
{
    const struct rs_blocked_op *blocked = candidate->blocked;
    const struct rs_participant *participant = participant_of(blocked, candidate->nodes.items[0]);
    if (participant == NULL || participant->progress != RS_PROGRESS_ABSENT) {
        return "the next operation";
    }
    return rs_show_call(waits, blocked->queue->comm, rs_participant_kind(blocked, participant), blocked->call->seq);
}

static void describe_never_enqueued(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    const struct rs_rank_state *state = first_state(candidate, waits);
    int32_t rank = state->rank->who.rank;
    int32_t absent = candidate->blocked == NULL ? 0 : rs_blocked_op_count(candidate->blocked, RS_PROGRESS_ABSENT);
    finding->summary = rs_intern_format("%s never called %s.", rs_subject(finding), show_owed(candidate, waits));
    if (finding->ranks.count > 1 && (size_t)absent != finding->ranks.count) {
        finding->summary = rs_intern_format("%s stopped making calls; rank %d owes %s.", rs_subject(finding), rank,
                                            show_owed(candidate, waits));
    }
    int64_t idle_ns = rs_rank_stall(&waits->snapshot, state);
    if (state->stop_reason == RS_STOP_HOST_BEHIND) {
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
    say_last_call(candidate, waits);
    const char *pid = state->rank->who.pid == RS_UNKNOWN ? "PID" : rs_intern_format("%d", state->rank->who.pid);
    finding->advice = rs_intern_format("See where rank %d is with 'py-spy dump --pid %s': often a data loader, a lock "
                                       "or a branch that skips the call.",
                                       rank, pid);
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
    const struct rs_rank_state *state = first_state(candidate, waits);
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
    const struct rs_rank_state *state = first_state(candidate, waits);
    const struct rs_op *op = state->unfinished.items[0].op;
    finding->summary =
        rs_intern_format("%s never finished work that the other members did finish.", rs_subject(finding));
    rs_finding_add_reason(finding, "rank %d got no further than %s, with %zu unfinished in all", state->rank->who.rank,
                          rs_show_op(waits, (int32_t)candidate->nodes.items[0], op), state->unfinished.count);
    rs_finding_add_reason(finding, "it waits for nobody, so its GPU has failed or its last data never came");
    finding->stack = rs_op_detail(state->rank, op).stack;
    finding->advice = "Look for CUDA errors in that rank's log, and for Xid and network errors in its host's.";
}

static void describe_dead(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    const struct rs_rank_state *state = first_state(candidate, waits);
    bool exited = state->rank->exit_ns != RS_NO_TIME;
    finding->summary = rs_intern_format("%s %s while the others still needed %s.", rs_subject(finding),
                                        exited ? "exited" : "died", rs_one_or_many(finding, "it", "them"));
    rs_finding_add_reason(finding, "the record of rank %d ends %s before the others', %s", state->rank->who.rank,
                          rs_show_duration(state->silent_ns).text,
                          exited ? "with an orderly exit" : "without an orderly exit");
    say_last_call(candidate, waits);
    rs_finding_add_int(finding, "silent_ns", state->silent_ns);
    finding->advice = exited ? "Read the end of that rank's log: it may have raised an error or run out of data."
                             : "Read the end of that rank's log, and look in its host's for an out-of-memory kill, "
                               "an Xid error or a reboot.";
}

static void describe_blind(struct rs_candidate *candidate, RS_UNUSED const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    finding->ranks_are_culprits = false;
    finding->summary = rs_intern_format("The job is hung, but a gap in the record of %s hides the cause.",
                                        rs_show_ranks(finding->ranks.items, finding->ranks.count));
    rs_finding_add_reason(finding, "the waiting leads there, and a call made in the gap would not show");
    finding->advice = "Take a stack from there with 'py-spy dump' before blaming anyone.";
}

static void describe_unrecorded(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    finding->ranks_are_culprits = false;
    finding->summary = rs_intern_format("The job is hung, but the record of %s ends too early to show the cause.",
                                        rs_show_ranks(finding->ranks.items, finding->ranks.count));
    rs_finding_add_reason(finding, "the others went on finishing collectives with rank %d after its record ends",
                          first_state(candidate, waits)->rank->who.rank);
    finding->advice =
        "See whether that process is alive, and whether its disk is full or the copy of its trace is old.";
}

enum way {
    DIED,
    FADED,
    NEVER_ENQUEUED,
    NEVER_STARTED,
    LEFT_BEHIND,
    UNSURE_ENQUEUED,
    UNSURE_STARTED,
    BLIND,
    UNRECORDED,
    WAYS
};

static const struct {
    enum rs_finding_kind kind;
    enum rs_grade grade;
    void (*describe)(struct rs_candidate *candidate, const struct rs_waits *waits);
} ways[WAYS] = {
    [DIED] = {RS_FINDING_DEAD_RANK, RS_GRADE_PLAIN, describe_dead},
    [FADED] = {RS_FINDING_DEAD_RANK, RS_GRADE_POSSIBLE, describe_dead},
    [NEVER_ENQUEUED] = {RS_FINDING_NEVER_ENQUEUED, RS_GRADE_PLAIN, describe_never_enqueued},
    [NEVER_STARTED] = {RS_FINDING_NEVER_STARTED, RS_GRADE_PLAIN, describe_never_started},
    [LEFT_BEHIND] = {RS_FINDING_STALLED_TRANSFER, RS_GRADE_PLAIN, describe_left_behind},
    [UNSURE_ENQUEUED] = {RS_FINDING_NEVER_ENQUEUED, RS_GRADE_LIKELY, describe_never_enqueued},
    [UNSURE_STARTED] = {RS_FINDING_NEVER_STARTED, RS_GRADE_LIKELY, describe_never_started},
    [BLIND] = {RS_FINDING_STALLED_TRANSFER, RS_GRADE_UNSEEN, describe_blind},
    [UNRECORDED] = {RS_FINDING_STALLED_TRANSFER, RS_GRADE_UNSEEN, describe_unrecorded},
};

static bool follows_untimed(const struct rs_rank_state *state)
{
    size_t position = state->unfinished.count > 0 ? state->unfinished.items[0].position : state->program.count;
    const struct rs_op *before = position > 0 ? state->program.items[position - 1] : NULL;
    return before != NULL && before->state == RS_STATE_DONE && before->end_ns == RS_NO_TIME;
}

/* WAYS for a rank that has not stopped. */
static enum way way_of(const struct rs_rank_state *state)
{
    switch (state->stop_reason) {
    case RS_STOP_BUSY:
        return WAYS;
    case RS_STOP_DEAD:
        return DIED;
    case RS_STOP_FADED:
        return FADED;
    case RS_STOP_UNRECORDED:
        return UNRECORDED;
    case RS_STOP_LEFT_BEHIND:
        return LEFT_BEHIND;
    default:
        break;
    }
    if (state->blind) {
        return BLIND;
    }
    if (first_queued(state) != NULL) {
        return follows_untimed(state) ? UNSURE_STARTED : NEVER_STARTED;
    }
    return follows_untimed(state) ? UNSURE_ENQUEUED : NEVER_ENQUEUED;
}

/* The story is told of the lowest of the ranks that the candidate's blocked operation waits for. */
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

/* A rank that was found free inside a cycle has no edges of its own, so its operations stand in for it. */
static void add_own_operations(struct rs_candidate *candidate, const struct rs_waits *waits, rs_nodes *nodes)
{
    RS_VEC_FOR (slot, &candidate->nodes) {
        RS_VEC_PUSH(nodes, *slot);
        for (uint32_t index = 0; index < waits->snapshot.states[*slot].unfinished.count; index++) {
            RS_VEC_PUSH(nodes, waits->first_op[*slot] + index);
        }
    }
}

/* Where most members are stuck, the absent ones cannot well have finished; nor does a killing rest on absence. */
static bool may_have_finished_unseen(const struct rs_candidate *candidate, const struct rs_waits *waits)
{
    const struct rs_blocked_op *blocked = candidate->blocked;
    bool has_exited = first_state(candidate, waits)->rank->exit_ns != RS_NO_TIME;
    bool rests_on_absence = candidate->finding.kind == RS_FINDING_NEVER_ENQUEUED ||
                            (candidate->finding.kind == RS_FINDING_DEAD_RANK && has_exited);
    return rests_on_absence && blocked != NULL && rs_blocked_op_predates_records(&waits->snapshot, blocked) &&
           rs_blocked_op_count(blocked, RS_PROGRESS_ABSENT) >=
               rs_blocked_op_count_if(blocked, rs_participant_is_unfinished);
}

static void explain_way(rs_candidates *candidates, const struct rs_waits *waits, enum way way, rs_nodes slots)
{
    struct rs_candidate *candidate = rs_candidates_add(candidates, ways[way].kind, ways[way].grade);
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
    } else {
        ways[way].describe(candidate, waits);
    }
    RS_VEC_FREE(&candidate->nodes);
    candidate->nodes = nodes;
}

void rs_explain_roots(rs_candidates *candidates, const struct rs_waits *waits, const rs_nodes *roots)
{
    for (enum way way = 0; way < WAYS; way++) {
        rs_nodes slots = {0};
        RS_VEC_FOR (root, roots) {
            if (way_of(&waits->snapshot.states[*root]) == way) {
                RS_VEC_PUSH(&slots, *root);
            }
        }
        if (slots.count > 0) {
            explain_way(candidates, waits, way, slots);
        }
    }
}
