#include "analyse/hang/roots.h"

#include "base/intern.h"
#include "base/units.h"

static const struct rs_actor *first_actor(const struct rs_candidate *candidate, const struct rs_waits *waits)
{
    return &waits->scene.actors[candidate->nodes.items[0]];
}

static const struct rs_attendee *attendee_of(const struct rs_meeting *meeting, uint32_t slot)
{
    for (size_t i = 0; meeting != NULL && i < meeting->attendees.count; i++) {
        if (meeting->attendees.items[i].who.slot == (int32_t)slot) {
            return &meeting->attendees.items[i];
        }
    }
    return NULL;
}

static void say_last_call(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    const struct rs_actor *actor = first_actor(candidate, waits);
    if (actor->program.count > 0) {
        rs_finding_add_reason(&candidate->finding, "the last call on record for rank %d is %s", actor->rank->who.rank,
                              rs_show_op(waits, (int32_t)candidate->nodes.items[0], *RS_VEC_LAST(&actor->program)));
    }
}

/* The call that the first of them owes, which for a transfer is the other end of the one that waits. */
static const char *show_owed(const struct rs_candidate *candidate, const struct rs_waits *waits)
{
    const struct rs_meeting *meeting = candidate->meeting;
    const struct rs_attendee *attendee = attendee_of(meeting, candidate->nodes.items[0]);
    if (attendee == NULL || attendee->progress != RS_PROGRESS_ABSENT) {
        return "the next operation";
    }
    return rs_show_call(waits, meeting->lane->comm, rs_attendee_kind(meeting, attendee), meeting->call->seq);
}

static void tell_never_enqueued(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    const struct rs_actor *actor = first_actor(candidate, waits);
    int32_t rank = actor->rank->who.rank;
    int32_t absent = candidate->meeting == NULL ? 0 : rs_meeting_count(candidate->meeting, RS_PROGRESS_ABSENT);
    finding->summary = rs_intern_format("%s never called %s.", rs_subject(finding), show_owed(candidate, waits));
    if (finding->ranks.count > 1 && (size_t)absent != finding->ranks.count) {
        finding->summary = rs_intern_format("%s stopped making calls; rank %d owes %s.", rs_subject(finding), rank,
                                            show_owed(candidate, waits));
    }
    int64_t idle_ns = rs_actor_stall(&waits->scene, actor);
    if (actor->fate == RS_FATE_STOPPED_SHORT) {
        rs_finding_add_reason(finding,
                              "the host of rank %d stopped where its peers, with the same work unfinished, "
                              "went on",
                              rank);
    } else if (actor->unfinished.count > 0) {
        rs_finding_add_reason(finding, "what rank %d has unfinished did not hold it back in earlier steps", rank);
    } else if (idle_ns != RS_UNKNOWN) {
        rs_finding_add_reason(finding, "rank %d is alive and waits for nobody, but has been idle for %s", rank,
                              rs_show_duration(idle_ns).text);
    } else {
        rs_finding_add_reason(finding, "rank %d has nothing unfinished, so it waits for nobody", rank);
    }
    say_last_call(candidate, waits);
    const char *pid = actor->rank->who.pid == RS_UNKNOWN ? "PID" : rs_intern_format("%d", actor->rank->who.pid);
    finding->advice = rs_intern_format("See where rank %d is with 'py-spy dump --pid %s': often a data loader, a lock "
                                       "or a branch that skips the call.",
                                       rank, pid);
}

static const struct rs_op *first_queued(const struct rs_actor *actor)
{
    RS_VEC_FOR (unfinished, &actor->unfinished) {
        if (unfinished->progress == RS_PROGRESS_QUEUED) {
            return unfinished->op;
        }
    }
    return NULL;
}

static void tell_never_started(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    const struct rs_actor *actor = first_actor(candidate, waits);
    const struct rs_op *op = first_queued(actor);
    const char *call = rs_show_op(waits, (int32_t)candidate->nodes.items[0], op);
    finding->summary =
        finding->ranks.count == 1
            ? rs_intern_format("%s called %s, but its GPU never started it.", rs_subject(finding), call)
            : rs_intern_format("%s made their calls, but their GPUs never started them.", rs_subject(finding));
    rs_finding_add_reason(finding,
                          "no other communication stands before %s on rank %d, so compute or the GPU itself "
                          "is stuck",
                          call, actor->rank->who.rank);
    finding->stack = rs_op_detail(actor->rank, op).stack;
    finding->advice = "Run nvidia-smi or rocm-smi there, and look for Xid errors in the kernel log.";
    finding->ranks_are_culprits =
        candidate->nodes.count < (size_t)waits->scene.actor_count || candidate->nodes.count == 1;
}

static void tell_left_behind(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    const struct rs_actor *actor = first_actor(candidate, waits);
    const struct rs_op *op = actor->unfinished.items[0].op;
    finding->summary =
        rs_intern_format("%s never finished work that the other members did finish.", rs_subject(finding));
    rs_finding_add_reason(finding, "rank %d got no further than %s, with %zu unfinished in all", actor->rank->who.rank,
                          rs_show_op(waits, (int32_t)candidate->nodes.items[0], op), actor->unfinished.count);
    rs_finding_add_reason(finding, "it waits for nobody, so its GPU has failed or its last data never came");
    finding->stack = rs_op_detail(actor->rank, op).stack;
    finding->advice = "Look for CUDA errors in that rank's log, and for Xid and network errors in its host's.";
}

static void tell_dead(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    const struct rs_actor *actor = first_actor(candidate, waits);
    bool exited = actor->rank->exit_ns != RS_NO_TIME;
    finding->summary = rs_intern_format("%s %s while the others still needed %s.", rs_subject(finding),
                                        exited ? "exited" : "died", rs_one_or_many(finding, "it", "them"));
    rs_finding_add_reason(finding, "the record of rank %d ends %s before the others', %s", actor->rank->who.rank,
                          rs_show_duration(actor->silent_ns).text,
                          exited ? "with an orderly exit" : "without an orderly exit");
    say_last_call(candidate, waits);
    rs_finding_add_int(finding, "silent_ns", actor->silent_ns);
    finding->advice = exited ? "Read the end of that rank's log: it may have raised an error or run out of data."
                             : "Read the end of that rank's log, and look in its host's for an out-of-memory kill, "
                               "an Xid error or a reboot.";
}

static void tell_blind(struct rs_candidate *candidate, RS_UNUSED const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    finding->ranks_are_culprits = false;
    finding->summary = rs_intern_format("The job is hung, but a gap in the record of %s hides the cause.",
                                        rs_show_ranks(finding->ranks.items, finding->ranks.count));
    rs_finding_add_reason(finding, "the waiting leads there, and a call made in the gap would not show");
    finding->advice = "Take a stack from there with 'py-spy dump' before blaming anyone.";
}

static void tell_unrecorded(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    finding->ranks_are_culprits = false;
    finding->summary = rs_intern_format("The job is hung, but the record of %s ends too early to show the cause.",
                                        rs_show_ranks(finding->ranks.items, finding->ranks.count));
    rs_finding_add_reason(finding, "the others went on finishing collectives with rank %d after its record ends",
                          first_actor(candidate, waits)->rank->who.rank);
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
    void (*tell)(struct rs_candidate *candidate, const struct rs_waits *waits);
} ways[WAYS] = {
    [DIED] = {RS_FINDING_DEAD_RANK, RS_GRADE_PLAIN, tell_dead},
    [FADED] = {RS_FINDING_DEAD_RANK, RS_GRADE_POSSIBLE, tell_dead},
    [NEVER_ENQUEUED] = {RS_FINDING_NEVER_ENQUEUED, RS_GRADE_PLAIN, tell_never_enqueued},
    [NEVER_STARTED] = {RS_FINDING_NEVER_STARTED, RS_GRADE_PLAIN, tell_never_started},
    [LEFT_BEHIND] = {RS_FINDING_STALLED_TRANSFER, RS_GRADE_PLAIN, tell_left_behind},
    [UNSURE_ENQUEUED] = {RS_FINDING_NEVER_ENQUEUED, RS_GRADE_LIKELY, tell_never_enqueued},
    [UNSURE_STARTED] = {RS_FINDING_NEVER_STARTED, RS_GRADE_LIKELY, tell_never_started},
    [BLIND] = {RS_FINDING_STALLED_TRANSFER, RS_GRADE_UNSEEN, tell_blind},
    [UNRECORDED] = {RS_FINDING_STALLED_TRANSFER, RS_GRADE_UNSEEN, tell_unrecorded},
};

static bool follows_untimed(const struct rs_actor *actor)
{
    size_t turn = actor->unfinished.count > 0 ? actor->unfinished.items[0].turn : actor->program.count;
    const struct rs_op *before = turn > 0 ? actor->program.items[turn - 1] : NULL;
    return before != NULL && before->state == RS_STATE_DONE && before->end_ns == RS_NO_TIME;
}

/* WAYS for a rank that has not stopped. */
static enum way way_of(const struct rs_actor *actor)
{
    switch (actor->fate) {
    case RS_FATE_BUSY:
        return WAYS;
    case RS_FATE_DEAD:
        return DIED;
    case RS_FATE_FADED:
        return FADED;
    case RS_FATE_UNRECORDED:
        return UNRECORDED;
    case RS_FATE_LEFT_BEHIND:
        return LEFT_BEHIND;
    default:
        break;
    }
    if (actor->blind) {
        return BLIND;
    }
    if (first_queued(actor) != NULL) {
        return follows_untimed(actor) ? UNSURE_STARTED : NEVER_STARTED;
    }
    return follows_untimed(actor) ? UNSURE_ENQUEUED : NEVER_ENQUEUED;
}

/* The story is told of the lowest of the ranks that the cause's meeting waits for. */
static void choose_spokesman(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    bool *awaited = rs_alloc(waits->scene.actor_count, sizeof *awaited);
    for (size_t i = 0; candidate->meeting != NULL && i < candidate->meeting->attendees.count; i++) {
        const struct rs_attendee *attendee = &candidate->meeting->attendees.items[i];
        if (attendee->who.slot != RS_UNKNOWN) {
            awaited[attendee->who.slot] = attendee->progress != RS_PROGRESS_FINISHED;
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

/* A rank that was found free inside a circle has no edges of its own, so its operations stand in for it. */
static void add_own_operations(struct rs_candidate *candidate, const struct rs_waits *waits, rs_nodes *nodes)
{
    RS_VEC_FOR (slot, &candidate->nodes) {
        RS_VEC_PUSH(nodes, *slot);
        for (uint32_t place = 0; place < waits->scene.actors[*slot].unfinished.count; place++) {
            RS_VEC_PUSH(nodes, waits->first_op[*slot] + place);
        }
    }
}

/* Where most members are stuck, the absent ones cannot well have finished; nor does a killing rest on absence. */
static bool may_have_finished_unseen(const struct rs_candidate *candidate, const struct rs_waits *waits)
{
    const struct rs_meeting *meeting = candidate->meeting;
    bool has_exited = first_actor(candidate, waits)->rank->exit_ns != RS_NO_TIME;
    bool rests_on_absence = candidate->finding.kind == RS_FINDING_NEVER_ENQUEUED ||
                            (candidate->finding.kind == RS_FINDING_DEAD_RANK && has_exited);
    return rests_on_absence && meeting != NULL && rs_meeting_predates_records(&waits->scene, meeting) &&
           rs_meeting_count(meeting, RS_PROGRESS_ABSENT) >= rs_meeting_count_if(meeting, rs_attendee_is_unfinished);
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
    candidate->meeting = rs_busiest_meeting(waits, &nodes);
    choose_spokesman(candidate, waits);
    if (may_have_finished_unseen(candidate, waits)) {
        rs_candidate_tell_late_records(candidate, waits);
    } else {
        ways[way].tell(candidate, waits);
    }
    RS_VEC_FREE(&candidate->nodes);
    candidate->nodes = nodes;
}

void rs_explain_roots(rs_candidates *candidates, const struct rs_waits *waits, const rs_nodes *roots)
{
    for (enum way way = 0; way < WAYS; way++) {
        rs_nodes slots = {0};
        RS_VEC_FOR (root, roots) {
            if (way_of(&waits->scene.actors[*root]) == way) {
                RS_VEC_PUSH(&slots, *root);
            }
        }
        if (slots.count > 0) {
            explain_way(candidates, waits, way, slots);
        }
    }
}
