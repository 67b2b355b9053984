#include "analyse/hang/proof.h"

#include "analyse/hang/history.h"
#include "analyse/hang/idle.h"
#include "analyse/hang/thresholds.h"

/* NULL unless the candidate is of ranks that wait for nobody. */
static const struct rs_rank_state *awaited_rank(const struct rs_candidate *candidate, const struct rs_waits *waits)
{
    bool is_rank = candidate->nodes.count > 0 && candidate->nodes.items[0] < (uint32_t)waits->snapshot.rank_count;
    return is_rank ? rs_candidate_example(candidate, waits) : NULL;
}

int64_t rs_present_wait(const struct rs_candidate *candidate, const struct rs_waits *waits)
{
    const struct rs_snapshot *snapshot = &waits->snapshot;
    int64_t wait_ns = RS_UNKNOWN;
    for (size_t i = 0; candidate->blocked != NULL && i < candidate->blocked->participants.count; i++) {
        const struct rs_participant *participant = &candidate->blocked->participants.items[i];
        if (rs_participant_is_unfinished(participant) &&
            snapshot->states[participant->who.slot].stop_reason == RS_STOP_NONE) {
            wait_ns = RS_MAX(wait_ns, rs_rank_stall(snapshot, &snapshot->states[participant->who.slot]));
        }
    }
    return wait_ns != RS_UNKNOWN ? wait_ns : snapshot->standstill.wait_ns;
}

int64_t rs_usual_wait(const struct rs_candidate *candidate, const struct rs_waits *waits)
{
    if (candidate->blocked == NULL) {
        return 0;
    }
    const struct rs_participant *waiter = rs_blocked_op_waiter(candidate->blocked);
    const struct rs_rank_state *awaited = awaited_rank(candidate, waits);
    int64_t usual_ns = rs_usual_duration(&waits->snapshot.states[waiter->who.slot], waiter->call->position);
    bool is_idle = awaited != NULL && awaited->unfinished.count == 0;
    return is_idle ? RS_MAX(usual_ns, rs_usual_pause_before(awaited, candidate->blocked)) : usual_ns;
}

static bool is_unusual(const struct rs_candidate *candidate, const struct rs_waits *waits)
{
    return rs_present_wait(candidate, waits) / RS_UNUSUAL_WAIT_FACTOR > rs_usual_wait(candidate, waits);
}

/* Whether a rank left the operation that it waited in, in a job that is not known to have ended well. */
static bool one_gave_up(const struct rs_snapshot *snapshot)
{
    if (snapshot->endings.command != NULL && !snapshot->endings.has_failed) {
        return false;
    }
    RS_FOR_EACH_STATE (state, snapshot) {
        bool has_ended = state->ending.kind == RS_ENDING_ORDERLY || state->ending.kind == RS_ENDING_UNCLEAR;
        if (state->has_aborted || (has_ended && rs_rank_is_waiting(state))) {
            return true;
        }
    }
    return false;
}

/* A hang short of --hang-after counts once its victims have timed out, which leaves the culprit the last alive. */
static bool victims_timed_out(const struct rs_candidate *candidate, const struct rs_waits *waits)
{
    const struct rs_snapshot *snapshot = &waits->snapshot;
    const struct rs_rank_state *awaited = awaited_rank(candidate, waits);
    if (snapshot->first_error == RS_ENDING_TIMED_OUT) {
        return true;
    }
    if (snapshot->endings.was_cancelled) {
        return false;
    }
    if (snapshot->first_error == RS_ENDING_LOST_PEER) {
        /* Whoever had yet to arrive when a connection broke is absent too, so only a lone absence tells. */
        return awaited == NULL || candidate->finding.ranks.count == 1;
    }
    bool outlived_them = awaited != NULL && -awaited->silent_ns > RS_HEARTBEAT_SPREAD_NS && !snapshot->job->is_running;
    bool exited_with_them = awaited != NULL && awaited->ending.kind == RS_ENDING_ORDERLY && !outlived_them;
    return (outlived_them || one_gave_up(snapshot)) && !exited_with_them &&
           snapshot->standstill.wait_ns >= RS_MIN_TIMEOUT_NS && is_unusual(candidate, waits);
}

/* One death can take a whole host with it, but not some ranks of several. */
static bool could_be_one_death(const struct rs_candidate *candidate, const struct rs_waits *waits)
{
    const char *host = rs_candidate_example(candidate, waits)->rank->who.host;
    bool is_one_host = true;
    RS_VEC_FOR (node, &candidate->nodes) {
        is_one_host &= waits->snapshot.states[rs_node_slot(waits, *node)].rank->who.host == host;
    }
    return is_one_host || !candidate->finding.ranks_are_culprits;
}

/*
 * Short of --hang-after, a record that ends early may only be late, or have rare heartbeats. A death stands out from
 * the others' ends. They must also have waited unusually long for it, unless a rank of its own host went on.
 */
static bool peers_outlived_it(const struct rs_candidate *candidate, const struct rs_waits *waits)
{
    const struct rs_snapshot *snapshot = &waits->snapshot;
    const struct rs_rank_state *gone = rs_candidate_example(candidate, waits);
    if (snapshot->endings.was_cancelled || candidate->grade > RS_GRADE_LIKELY) {
        return false;
    }
    if (snapshot->first_error == RS_ENDING_LOST_PEER || one_gave_up(snapshot)) {
        return true;
    }
    if (snapshot->job->is_running || candidate->blocked == NULL || !could_be_one_death(candidate, waits) ||
        gone->silent_ns <= snapshot->standstill.end_scatter_ns) {
        return false;
    }
    if (gone->host_ends_early) {
        return snapshot->standstill.wait_ns >= RS_HEARTBEAT_SPREAD_NS && is_unusual(candidate, waits);
    }
    return snapshot->standstill.wait_ns >= RS_MIN_WAIT_NS &&
           (gone->silent_ns >= RS_HEARTBEAT_SPREAD_NS || is_unusual(candidate, waits));
}

static bool has_ended(const struct rs_snapshot *snapshot)
{
    return snapshot->endings.has_failed || snapshot->standstill.ended_ns == RS_NO_TIME || one_gave_up(snapshot) ||
           (!snapshot->job->is_running && snapshot->standstill.wait_ns >= RS_MISSED_HEARTBEATS_NS);
}

enum rs_proof rs_prove(const struct rs_candidate *candidate, const struct rs_waits *waits)
{
    const struct rs_snapshot *snapshot = &waits->snapshot;
    bool is_overdue = snapshot->standstill.is_overdue;
    bool is_met = true;
    switch (candidate->basis) {
    case RS_BASIS_ENDING:
        break;
    case RS_BASIS_CALLS:
        is_met = is_overdue || has_ended(snapshot);
        break;
    case RS_BASIS_HEARTBEAT:
        is_met = is_overdue || peers_outlived_it(candidate, waits);
        break;
    case RS_BASIS_WAIT:
        is_met =
            snapshot->from_dumps || victims_timed_out(candidate, waits) || (is_overdue && is_unusual(candidate, waits));
        break;
    }
    return is_met ? RS_PROOF_MET : is_overdue ? RS_PROOF_USUAL_WAIT : RS_PROOF_TOO_SHORT;
}

/* When a job ends soon after a death, whoever else was awaited was only on its way. */
void rs_demote_effects(rs_candidates *candidates, const struct rs_waits *waits)
{
    if (waits->snapshot.standstill.is_overdue) {
        return;
    }
    bool has_death = false;
    bool has_failure = false;
    RS_VEC_FOR (candidate, candidates) {
        has_failure |= candidate->basis == RS_BASIS_ENDING && candidate->grade == RS_GRADE_PLAIN;
        has_death |= candidate->basis == RS_BASIS_ENDING ||
                     (candidate->basis == RS_BASIS_HEARTBEAT && rs_prove(candidate, waits) == RS_PROOF_MET);
    }
    RS_VEC_FOR (candidate, candidates) {
        if ((has_death && candidate->basis == RS_BASIS_WAIT) ||
            (candidate->basis == RS_BASIS_HEARTBEAT &&
             (has_failure || (has_death && rs_prove(candidate, waits) != RS_PROOF_MET)))) {
            candidate->grade = RS_GRADE_EFFECT;
        }
    }
}
