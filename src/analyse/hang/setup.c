#include "analyse/hang/setup.h"

#include "analyse/hang/unrecorded.h"
#include "base/hash.h"
#include "base/intern.h"
#include "base/units.h"
#include "format/rank_list.h"

/* Bounds the work for a file that claims many large groups. A real job has each rank in a handful. */
#define MAX_MEMBERSHIPS_PER_RANK 16

/* One call of set-up, and the ranks that are blocked in it. */
struct blocked_setup {
    int32_t first_waiter; /* a slot */
    int32_t waiters;
    int64_t occurrence; /* how many calls with that name and those members its waiters have entered */
};

/* The members that have not entered a set-up, by what they do instead. */
enum absence {
    IDLE,
    UNRECORDED,
    IN_OPERATION,
    IN_OTHER_SETUP,
    ABSENCES
};

struct setups {
    const struct rs_waits *waits;
    struct rs_map entered; /* a slot and a call to how often the rank entered it */
    RS_VEC(struct blocked_setup) blocked;
    int64_t members_left;
    rs_rank_set absent[ABSENCES];
    const struct blocked_setup *example[ABSENCES]; /* the one with the most waiters that lacks such a member */
};

static struct rs_key call_key(int64_t number, const struct rs_activity *setup)
{
    return (struct rs_key){(uint64_t)number,
                           rs_hash_mix(rs_hash_mix(0, (uintptr_t)setup->name), (uintptr_t)setup->members)};
}

static int64_t times_entered(const struct setups *setups, int32_t slot, const struct rs_activity *setup)
{
    const int64_t *count = rs_map_find(&setups->entered, call_key(slot, setup));
    return count == NULL ? 0 : *count;
}

static void list_setups(struct setups *setups)
{
    const struct rs_snapshot *snapshot = &setups->waits->snapshot;
    struct rs_map indexes = {0};
    for (int32_t slot = 0; slot < snapshot->rank_count; slot++) {
        const struct rs_rank_state *state = &snapshot->states[slot];
        RS_VEC_FOR (activity, &state->rank->activities) {
            if (rs_activity_is_setup(activity)) {
                ++*rs_map_put(&setups->entered, call_key(slot, activity), 0);
            }
        }
        if (state->setup != NULL && rs_rank_is_stuck(snapshot, state)) {
            int64_t occurrence = times_entered(setups, slot, state->setup);
            size_t index = *rs_map_put(&indexes, call_key(occurrence, state->setup), (int64_t)setups->blocked.count);
            if (index == setups->blocked.count) {
                RS_VEC_PUSH(&setups->blocked, (struct blocked_setup){slot, 0, occurrence});
            }
            setups->blocked.items[index].waiters++;
        }
    }
    rs_map_free(&indexes);
}

static void check_member(struct setups *setups, const struct blocked_setup *blocked, int32_t rank)
{
    const struct rs_snapshot *snapshot = &setups->waits->snapshot;
    int32_t slot = rs_job_slot(snapshot->job, rank);
    enum absence absence = UNRECORDED;
    if (slot != RS_UNKNOWN) {
        const struct rs_rank_state *state = &snapshot->states[slot];
        if (times_entered(setups, slot, snapshot->states[blocked->first_waiter].setup) >= blocked->occurrence) {
            return;
        }
        absence = state->setup != NULL ? IN_OTHER_SETUP : state->unfinished.count > 0 ? IN_OPERATION : IDLE;
    } else if (rs_job_left_out(snapshot->job, rank)) {
        return;
    }
    const struct blocked_setup **example = &setups->example[absence];
    if (*example == NULL || blocked->waiters > (*example)->waiters) {
        *example = blocked;
        /* Where set-ups wait for each other, only the one with the most waiters has a say. */
        setups->absent[absence].count = absence == IN_OTHER_SETUP ? 0 : setups->absent[absence].count;
    }
    if (absence != IN_OTHER_SETUP || *example == blocked) {
        RS_VEC_PUSH(&setups->absent[absence], rank);
    }
}

static void check_members(struct setups *setups, const struct blocked_setup *blocked)
{
    const struct rs_snapshot *snapshot = &setups->waits->snapshot;
    const char *rest = snapshot->states[blocked->first_waiter].setup->members;
    int64_t first = 0;
    int64_t last = snapshot->job->world_size - 1;
    do {
        if (rest != NULL && (rest = rs_rank_list_next(rest, &first, &last)) == NULL) {
            return;
        }
        for (int64_t rank = first; rank <= RS_MIN(last, snapshot->job->world_size - 1) && setups->members_left-- > 0;
             rank++) {
            check_member(setups, blocked, (int32_t)rank);
        }
    } while (rest != NULL && *rest != '\0');
}

/* Gives the absence that says the most, or ABSENCES if every member came. */
static enum absence find_absent(struct setups *setups)
{
    RS_VEC_FOR (blocked, &setups->blocked) {
        check_members(setups, blocked);
    }
    enum absence absence = 0;
    while (absence < ABSENCES && setups->example[absence] == NULL) {
        absence++;
    }
    return absence;
}

static struct rs_candidate *add_candidate(rs_candidates *candidates, const struct rs_waits *waits)
{
    struct rs_candidate *candidate = rs_candidates_add(candidates, RS_FINDING_NEVER_JOINED, RS_GRADE_UNSEEN);
    struct rs_finding *finding = &candidate->finding;
    finding->clears_hosts = true;
    RS_FOR_EACH_STATE (state, &waits->snapshot) {
        if (rs_rank_is_joining(state)) {
            finding->stuck_ranks++;
            finding->lost_ns = RS_MAX(finding->lost_ns, rs_rank_stall(&waits->snapshot, state));
            finding->onset_ns = finding->onset_ns == RS_NO_TIME ? state->moved_ns : finding->onset_ns;
        }
    }
    return candidate;
}

static void name_absent(struct rs_candidate *candidate, const struct rs_waits *waits, const char *call, bool is_sure)
{
    struct rs_finding *finding = &candidate->finding;
    const char *ranks = rs_show_rank_set(&finding->ranks);
    finding->ranks_are_culprits = is_sure;
    candidate->ranks_are_suspects = !is_sure;
    finding->summary = is_sure ? rs_intern_format("%s never reached %s.", rs_subject(finding), call)
                               : rs_intern_format("The job is hung in %s, perhaps for want of %s.", call, ranks);
    int32_t slot = rs_job_slot(waits->snapshot.job, finding->ranks.items[0]);
    finding->advice = slot == RS_UNKNOWN
                          ? "See whether those ranks were started, and ask again with every host's records."
                          : rs_show_stack_advice(waits->snapshot.states[slot].rank,
                                                 "often a slow start, or a branch that skips the call");
}

static void describe_setup(struct rs_candidate *candidate, struct setups *setups)
{
    const struct rs_waits *waits = setups->waits;
    struct rs_finding *finding = &candidate->finding;
    enum absence absence = find_absent(setups);
    const struct blocked_setup *blocked = absence == ABSENCES ? setups->blocked.items : setups->example[absence];
    const struct rs_rank_state *waiter = &waits->snapshot.states[blocked->first_waiter];
    const char *call = waiter->setup->name != NULL ? waiter->setup->name : "set-up";
    rs_finding_add_text(finding, "call", call);
    rs_finding_add_reason(finding, "rank %d and %d more waited in %s for %s", waiter->rank->who.rank,
                          blocked->waiters - 1, call, rs_show_duration(rs_rank_stall(&waits->snapshot, waiter)).text);
    if (absence == ABSENCES) {
        finding->summary = rs_intern_format("Every member on record entered %s, and it does not return.", call);
        finding->advice = "Check that the hosts can reach each other, and the address and port of the store.";
        return;
    }
    RS_VEC_APPEND(&finding->ranks, setups->absent[absence].items, setups->absent[absence].count);
    rs_rank_set_sort(&finding->ranks);
    bool is_sure = absence == IN_OTHER_SETUP ? finding->ranks.count < (size_t)blocked->waiters
                                             : absence != UNRECORDED || !rs_records_lie_elsewhere(waits, 0);
    candidate->grade = !is_sure ? RS_GRADE_UNSEEN : absence == IDLE ? RS_GRADE_PLAIN : RS_GRADE_LIKELY;
    name_absent(candidate, waits, call, is_sure);
    if (absence == IN_OPERATION || absence == IN_OTHER_SETUP) {
        rs_finding_add_reason(finding, "rank %d went on to a later call instead", finding->ranks.items[0]);
        finding->action = RS_NEXT_FIX_PROGRAM;
    }
}

/* Whether it has nothing to do but make its first send or receive there, and has not. */
static bool owes_connection(const struct rs_rank_state *state, uint32_t comm)
{
    for (size_t i = state->program.count; i-- > 0 && rs_op_comm(state->rank, state->program.items[i]) == comm;) {
        uint8_t kind = state->program.items[i]->kind;
        if (rs_kind_has_peer(kind) || kind == RS_OP_SENDRECV) {
            return false;
        }
        if (state->program.items[i]->state == RS_STATE_DONE) {
            break;
        }
    }
    return !rs_rank_is_waiting(state);
}

/* NCCL does not say which peer a first send or receive waits for, so it is inferred from who has made no call. */
static void describe_connection(struct rs_candidate *candidate, const struct rs_waits *waits,
                                const struct rs_rank_state *waiter)
{
    const struct rs_snapshot *snapshot = &waits->snapshot;
    struct rs_finding *finding = &candidate->finding;
    uint32_t comm = rs_op_comm(waiter->rank, waiter->connecting);
    const char *call = rs_intern_format("the first send or receive on %s",
                                        rs_show_comm(rs_comm_label(&snapshot->job->comms.items[comm])));
    RS_VEC_FOR (member, &snapshot->recorded[comm]) {
        if (owes_connection(&snapshot->states[member->slot], comm)) {
            RS_VEC_PUSH(&finding->ranks, rs_slot_rank(waits, member->slot));
        }
    }
    rs_rank_set_sort(&finding->ranks);
    rs_finding_add_reason(finding, "rank %d is still connecting, to a peer that NCCL has yet to name",
                          waiter->rank->who.rank);
    if (finding->ranks.count == 0) {
        finding->summary = rs_intern_format("The job is hung in %s.", call);
        finding->advice = "Check that every send has its receive, and that the hosts can reach each other.";
        return;
    }
    bool is_sure =
        finding->ranks.count == 1 && snapshot->recorded[comm].count == (size_t)snapshot->job->comms.items[comm].size;
    candidate->grade = is_sure ? RS_GRADE_PLAIN : RS_GRADE_UNSEEN;
    name_absent(candidate, waits, call, is_sure);
}

void rs_explain_setup(rs_candidates *candidates, const struct rs_waits *waits)
{
    const struct rs_snapshot *snapshot = &waits->snapshot;
    const struct rs_rank_state *connecting = NULL;
    bool is_in_setup = false;
    RS_FOR_EACH_STATE (state, snapshot) {
        if (rs_rank_is_stuck(snapshot, state)) {
            is_in_setup |= state->setup != NULL;
            connecting = connecting == NULL && state->connecting != NULL ? state : connecting;
        }
    }
    if (is_in_setup) {
        struct setups setups = {waits, .members_left = (int64_t)snapshot->job->world_size * MAX_MEMBERSHIPS_PER_RANK};
        list_setups(&setups);
        describe_setup(add_candidate(candidates, waits), &setups);
        for (enum absence absence = 0; absence < ABSENCES; absence++) {
            RS_VEC_FREE(&setups.absent[absence]);
        }
        RS_VEC_FREE(&setups.blocked);
        rs_map_free(&setups.entered);
    } else if (connecting != NULL) {
        describe_connection(add_candidate(candidates, waits), waits, connecting);
    }
}
