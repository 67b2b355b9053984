#include "analyse/hang/death.h"

#include "analyse/hang/history.h"
#include "analyse/hang/skip.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#include <signal.h>

static void describe_aftermath(struct rs_finding *finding, const struct rs_snapshot *snapshot)
{
    int64_t failed = 0;
    int64_t stopped = 0;
    RS_FOR_EACH_STATE (state, snapshot) {
        failed += rs_ending_is_comm_error(&state->ending);
        stopped += state->ending.kind == RS_ENDING_STOPPED;
    }
    if (finding->ranks_are_culprits && failed > 0) {
        rs_finding_add_reason(finding, "%s other rank%s then failed in communication", rs_show_count(failed).text,
                              rs_plural(failed));
    }
    if (finding->ranks_are_culprits && stopped > 0) {
        rs_finding_add_reason(finding, "the launcher stopped %s more", rs_show_count(stopped).text);
    }
}

/* Whether the member has no record of the call, and its record ends too early to show that it made none. */
static bool may_have_called_unseen(const struct rs_snapshot *snapshot, const struct rs_participant *participant,
                                   const struct rs_rank_state *crashed)
{
    if (participant->progress != RS_PROGRESS_ABSENT) {
        return false;
    }
    const struct rs_rank_state *state = &snapshot->states[participant->who.slot];
    return rs_common_time(&state->clock, state->seen_ns) <=
           rs_common_time(&crashed->clock, crashed->seen_ns) + RS_HEARTBEAT_NS;
}

/* gloo aborts a rank that receives what it does not expect, so an abort in a call needs every member's call on record.
 */
static void suspect_unseen_calls(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    const struct rs_rank_state *state = rs_candidate_example(candidate, waits);
    struct rs_finding *finding = &candidate->finding;
    if (state->ending.failure != NULL || state->ending.termination->signal != SIGABRT || candidate->blocked == NULL ||
        !rs_rank_is_waiting(state)) {
        return;
    }
    const char *subject = rs_subject(finding);
    RS_VEC_FOR (participant, &candidate->blocked->participants) {
        if (may_have_called_unseen(&waits->snapshot, participant, state)) {
            rs_finding_add_rank(finding, participant->who.rank);
            candidate->ranks_are_suspects = true;
        }
    }
    if (candidate->ranks_are_suspects) {
        finding->ranks_are_culprits = false;
        finding->summary = rs_intern_format("%s aborted in %s, perhaps because another member made a different call.",
                                            subject, rs_show_blocked_op(waits, candidate->blocked));
        finding->advice = "Add the job's log, which says why it aborted: 'rankscope why DIR LOG'.";
    }
}

void rs_describe_failure(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    const struct rs_rank_state *state = rs_candidate_example(candidate, waits);
    rs_describe_ending(&candidate->finding, &state->ending, (size_t)waits->snapshot.rank_count);
    suspect_unseen_calls(candidate, waits);
    describe_aftermath(&candidate->finding, &waits->snapshot);
    rs_add_last_call(candidate, waits);
    rs_finding_add_int(&candidate->finding, "silent_ns", RS_MAX(state->silent_ns, 0));
    candidate->finding.onset_ns = state->ending.ns;
}

void rs_explain_unrecorded_failures(rs_candidates *candidates, const struct rs_waits *waits)
{
    const struct rs_endings *endings = &waits->snapshot.endings;
    struct rs_candidate *candidate = NULL;
    const struct rs_ending *first = NULL;
    RS_VEC_FOR (ending, &endings->unrecorded) {
        if (ending->kind != RS_ENDING_OWN && ending->kind != RS_ENDING_UNCLEAR) {
            continue;
        }
        if (candidate == NULL) {
            candidate = rs_candidates_add(candidates, RS_FINDING_DEAD_RANK, RS_GRADE_PLAIN);
            first = ending;
        }
        RS_VEC_PUSH(&candidate->finding.ranks, (int32_t)ending->termination->rank);
    }
    if (candidate != NULL) {
        rs_rank_set_sort(&candidate->finding.ranks);
        candidate->basis = RS_BASIS_ENDING;
        RS_VEC_PUSH(&candidate->nodes, waits->no_record);
        rs_describe_ending(&candidate->finding, first, waits->snapshot.rank_count + endings->unrecorded.count);
        rs_finding_add_reason(&candidate->finding, "that was before rank %d had recorded anything",
                              (int32_t)first->termination->rank);
    }
}

/* The plugin alone records an exit after an exception too. The recorder, which writes activities, would say so. */
static bool has_ended_well(const struct rs_rank_state *state)
{
    return state->ending.termination != NULL || state->rank->activities.count > 0;
}

/*
 * Where some members exited and the others wait, the fewer are in the wrong. Between equals, it is those who wait if
 * their call is out of the ordinary, or if the others are known to have ended in good order.
 */
static bool is_one_call_too_many(const struct rs_candidate *candidate, const struct rs_waits *waits)
{
    int32_t exited = 0;
    int32_t waiting = 0;
    RS_FOR_EACH_STATE (state, &waits->snapshot) {
        waiting += state->unfinished.count > 0;
        exited += state->unfinished.count == 0 && state->ending.kind == RS_ENDING_ORDERLY;
    }
    const struct rs_participant *caller = rs_blocked_op_waiter(candidate->blocked);
    int32_t callers = rs_blocked_op_count_if(candidate->blocked, rs_participant_is_unfinished);
    int32_t absent = rs_blocked_op_count(candidate->blocked, RS_PROGRESS_ABSENT);
    if (absent < callers || exited < waiting) {
        return false;
    }
    return absent > callers || exited > waiting || has_ended_well(rs_candidate_example(candidate, waits)) ||
           rs_call_period_at(&waits->snapshot.states[caller->who.slot], caller->call->position, RS_LIKE_EXACTLY).broken;
}

static void describe_extra_call(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    rs_finding_add_reason(finding, "%s ended in good order without it", rs_show_rank_set(&finding->ranks));
    finding->ranks.count = 0;
    RS_VEC_FOR (participant, &candidate->blocked->participants) {
        if (rs_participant_is_unfinished(participant)) {
            RS_VEC_PUSH(&finding->ranks, participant->who.rank);
        }
    }
    rs_rank_set_sort(&finding->ranks);
    const struct rs_participant *caller = rs_blocked_op_waiter(candidate->blocked);
    finding->kind = RS_FINDING_MISMATCH;
    finding->summary = rs_intern_format("%s made one call too many: %s.", rs_subject(finding),
                                        rs_show_blocked_op(waits, candidate->blocked));
    finding->stack = rs_op_detail(waits->snapshot.states[caller->who.slot].rank, caller->call->op).stack;
    finding->advice = "Look for a call that only some ranks make, or for ranks with different numbers of batches.";
    rs_finding_add_text(finding, "differs_in", "count");
}

static bool are_all(const struct rs_candidate *candidate, const struct rs_waits *waits,
                    bool (*test)(const struct rs_rank_state *state))
{
    RS_VEC_FOR (slot, &candidate->nodes) {
        if (!test(&waits->snapshot.states[*slot])) {
            return false;
        }
    }
    return true;
}

static bool has_exited(const struct rs_rank_state *state)
{
    return state->ending.kind == RS_ENDING_ORDERLY;
}

static bool is_on_dead_host(const struct rs_rank_state *state)
{
    return state->host_is_down;
}

static void describe_departure(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    const struct rs_rank_state *state = rs_candidate_example(candidate, waits);
    int32_t rank = state->rank->who.rank;
    bool exited = has_exited(state);
    finding->summary = rs_intern_format("%s %s while the others still needed %s.", rs_subject(finding),
                                        exited ? "exited" : "died", rs_one_or_many(finding, "it", "them"));
    if (waits->snapshot.first_error == RS_ENDING_LOST_PEER) {
        rs_finding_add_reason(finding, "the others lost a connection when rank %d went", rank);
    } else {
        rs_finding_add_reason(finding, "the record of rank %d ends %s before the others', %s an orderly exit", rank,
                              rs_show_duration(state->silent_ns).text, exited ? "with" : "without");
    }
    if (state->stop_reason == RS_STOP_HOST_LOST) {
        rs_finding_add_reason(finding, "its last seconds are missing, as a crash leaves them in the page cache");
    }
    rs_add_last_call(candidate, waits);
    rs_finding_add_int(finding, "silent_ns", RS_MAX(state->silent_ns, 0));
    finding->advice = exited ? "Read the end of that rank's log: it may have raised an error or run out of data."
                             : "Read the end of that rank's log, and look in its host's for an out-of-memory kill, "
                               "an Xid error or a reboot.";
}

void rs_describe_death(struct rs_candidate *candidate, const struct rs_waits *waits)
{
    struct rs_finding *finding = &candidate->finding;
    int32_t slot = (int32_t)candidate->nodes.items[0];
    bool left_others_waiting = candidate->blocked != NULL && are_all(candidate, waits, has_exited);
    const struct rs_op *skipped =
        left_others_waiting && finding->ranks.count == 1 ? rs_skipped_by(waits, candidate->blocked, slot) : NULL;
    if (left_others_waiting && skipped == NULL && is_one_call_too_many(candidate, waits)) {
        describe_extra_call(candidate, waits);
        return;
    }
    describe_departure(candidate, waits);
    if (skipped != NULL) {
        finding->kind = RS_FINDING_MISMATCH;
        rs_describe_skip(candidate, waits, slot, skipped);
    } else if (rs_are_most_ranks(finding->ranks.count, (size_t)waits->snapshot.rank_count)) {
        finding->ranks_are_culprits = false;
        finding->advice = "Most ranks went at once, so look for what ended the job: a cancellation or a time limit.";
    } else if (are_all(candidate, waits, is_on_dead_host)) {
        const char *host = waits->snapshot.states[slot].rank->who.host;
        finding->cause = (struct rs_cause){RS_CAUSE_HOST_DOWN,
                                           rs_intern_format("every rank on %s fell silent, with no ending", host)};
        finding->advice = "See whether that host is up, and read its kernel log.";
    }
}
