#include "analyse/hang/search.h"

#include "analyse/hang/deadlock.h"
#include "analyse/hang/death.h"
#include "analyse/hang/laggard.h"
#include "analyse/hang/mismatch.h"
#include "analyse/hang/proof.h"
#include "analyse/hang/roots.h"
#include "analyse/hang/setup.h"
#include "analyse/hang/stall.h"
#include "analyse/hang/unrecorded.h"
#include "base/intern.h"
#include "base/order.h"
#include "base/units.h"

#define MAX_REASONS 8

struct wait_search {
    const struct rs_waits *waits;
    rs_candidates candidates;
    rs_nodes roots;
    bool reaches_no_record;
    bool reaches_left_out;
};

static void look_at_end(void *context, const uint32_t *nodes, size_t count)
{
    struct wait_search *search = context;
    const struct rs_waits *waits = search->waits;
    const struct rs_blocked_op *blocked = rs_node_blocked_op(waits, nodes[0]);
    if (count > 1) {
        rs_explain_cycle(&search->candidates, &search->roots, waits, nodes, count);
    } else if (blocked != NULL && blocked->is_mismatched) {
        rs_explain_mismatch(&search->candidates, waits, blocked);
    } else if (blocked != NULL && !rs_blocked_op_has_just_ended(&waits->snapshot, blocked)) {
        rs_explain_stall(&search->candidates, waits, blocked);
    } else if (nodes[0] < (uint32_t)waits->snapshot.rank_count) {
        RS_VEC_PUSH(&search->roots, nodes[0]);
    }
    search->reaches_no_record |= nodes[0] == waits->no_record;
    search->reaches_left_out |= nodes[0] == waits->left_out;
}

/* A rank that failed after the job had long been stuck counts only if the waiting leads to it. */
static bool counts_unawaited(const struct rs_snapshot *snapshot, const struct rs_rank_state *state)
{
    if (state->rank->who.rank == RS_UNKNOWN) {
        return false;
    }
    if (state->stop_reason == RS_STOP_FAILED || state->stop_reason == RS_STOP_CRASHED) {
        return !snapshot->standstill.is_overdue || state->silent_ns > snapshot->standstill.wait_ns / 2;
    }
    return state->stop_reason == RS_STOP_GONE && state->ending.kind == RS_ENDING_UNKNOWN;
}

/* A death or a mismatch is a cause even if nobody has waited long for it yet. */
static rs_nodes find_starts(const struct rs_waits *waits)
{
    rs_nodes starts = {0};
    for (int32_t slot = 0; slot < waits->snapshot.rank_count; slot++) {
        const struct rs_rank_state *state = &waits->snapshot.states[slot];
        if (state->unfinished.count > 0 && (state->has_aborted || rs_rank_is_stuck(&waits->snapshot, state))) {
            RS_VEC_PUSH(&starts, waits->first_op[slot] + (uint32_t)state->unfinished.count - 1);
        }
        if (counts_unawaited(&waits->snapshot, state)) {
            RS_VEC_PUSH(&starts, (uint32_t)slot);
        }
    }
    RS_VEC_FOR (blocked, &waits->blocked_ops) {
        if (blocked->is_mismatched) {
            RS_VEC_PUSH(&starts, rs_blocked_op_node(waits, blocked));
        }
    }
    return starts;
}

static void find_candidates(struct wait_search *search)
{
    const struct rs_waits *waits = search->waits;
    rs_explain_setup(&search->candidates, waits);
    rs_nodes starts = find_starts(waits);
    rs_digraph_find_ends(&waits->graph, &starts, look_at_end, search);
    RS_VEC_FREE(&starts);
    RS_VEC_SORT(&search->roots, rs_ascending_uint32);
    rs_explain_roots(&search->candidates, waits, &search->roots);
    size_t before = search->candidates.count;
    rs_explain_unrecorded_failures(&search->candidates, waits);
    if (search->reaches_no_record && search->candidates.count == before) {
        rs_explain_unrecorded(&search->candidates, waits);
    }
    if (search->reaches_left_out) {
        rs_explain_left_out(&search->candidates, waits);
    }
    rs_demote_effects(&search->candidates, waits);
}

/* The first candidate of a kind is described, and the rest add their ranks to it. */
static void absorb(struct rs_candidate *first, const struct rs_candidate *other)
{
    const rs_rank_set *ranks = &other->finding.ranks;
    if (first->finding.reasons.count < MAX_REASONS && strcmp(first->finding.summary, other->finding.summary) != 0) {
        rs_finding_add_reason(&first->finding, "%s", other->finding.summary);
    }
    RS_VEC_APPEND(&first->finding.ranks, ranks->items, ranks->count);
    RS_VEC_APPEND(&first->nodes, other->nodes.items, other->nodes.count);
}

static void add_suspects(struct rs_search_result *result, const struct rs_candidate *candidate)
{
    if (candidate->finding.ranks_are_culprits || candidate->ranks_are_suspects) {
        RS_VEC_APPEND(&result->suspects, candidate->finding.ranks.items, candidate->finding.ranks.count);
    }
}

static void excuse_usual_wait(struct rs_search_result *result, const struct rs_candidate *candidate,
                              const struct rs_waits *waits)
{
    int64_t wait_ns = rs_present_wait(candidate, waits);
    int64_t usual_ns = rs_usual_wait(candidate, waits);
    const char *text =
        rs_intern_format("ranks have waited %s in %s, where they have waited %s before", rs_show_duration(wait_ns).text,
                         rs_show_blocked_op(waits, candidate->blocked), rs_show_duration(usual_ns).text);
    if (wait_ns <= usual_ns) {
        result->note = text;
    } else {
        result->unjudged = text;
        add_suspects(result, candidate);
    }
}

/* Gives the candidates of the best grade, with those of one kind merged. */
static void merge_best(struct wait_search *search, rs_candidates *best, struct rs_search_result *result)
{
    enum rs_grade grade = RS_GRADE_AS_USUAL;
    RS_VEC_FOR (candidate, &search->candidates) {
        grade = RS_MIN(grade, candidate->grade);
    }
    size_t firsts[RS_FINDING_KIND_COUNT][2][RS_BASES] = {0}; /* 1 plus an index into `best` */
    RS_VEC_FOR (candidate, &search->candidates) {
        size_t *first = &firsts[candidate->finding.kind][candidate->finding.ranks_are_culprits][candidate->basis];
        if (candidate->grade == grade && *first != 0) {
            absorb(&best->items[*first - 1], candidate);
        } else if (candidate->grade == grade) {
            RS_VEC_PUSH(best, *candidate);
            *candidate = (struct rs_candidate){0};
            *first = best->count;
        } else if ((candidate->grade == RS_GRADE_LIKELY && candidate->basis == RS_BASIS_WAIT) ||
                   (candidate->grade == RS_GRADE_AS_USUAL && grade == RS_GRADE_UNSEEN)) {
            add_suspects(result, candidate);
        }
    }
}

static void report(struct wait_search *search, rs_findings *findings, struct rs_search_result *result)
{
    const struct rs_waits *waits = search->waits;
    rs_candidates best = {0};
    merge_best(search, &best, result);
    RS_VEC_FOR (candidate, &best) {
        rs_rank_set_sort(&candidate->finding.ranks);
        if (candidate->finding.ranks_are_culprits && rs_rank_set_has(&candidate->finding.ranks, RS_UNKNOWN)) {
            result->unjudged = "the job stopped at a process whose records do not give its rank";
            continue;
        }
        enum rs_proof proof = rs_prove(candidate, waits);
        if (proof != RS_PROOF_MET && candidate->basis == RS_BASIS_HEARTBEAT) {
            result->unjudged =
                rs_intern_format("the record of %s ends before the others', as after a death or when files are late",
                                 rs_show_rank_set(&candidate->finding.ranks));
        }
        if (proof == RS_PROOF_USUAL_WAIT && candidate->blocked != NULL) {
            excuse_usual_wait(result, candidate, waits);
        } else if (proof != RS_PROOF_MET || candidate->ranks_are_suspects) {
            add_suspects(result, candidate);
        }
        if (proof == RS_PROOF_MET) {
            if (candidate->finding.kind == RS_FINDING_DEADLOCK) {
                rs_trace_cycle(candidate, waits);
            }
            rs_candidate_complete(candidate, waits);
            RS_VEC_PUSH(findings, candidate->finding);
            candidate->finding = (struct rs_finding){0};
        }
    }
    rs_rank_set_sort(&result->suspects);
    rs_candidates_free(&best);
}

struct rs_search_result rs_search_waits(const struct rs_waits *waits, rs_findings *findings)
{
    if (waits->snapshot.is_skewed) {
        return (struct rs_search_result){"the dumps were taken at different moments while the job was still running"};
    }
    struct rs_search_result result = {0};
    struct wait_search search = {.waits = waits};
    find_candidates(&search);
    if (search.candidates.count == 0 && search.roots.count > 0 && waits->snapshot.standstill.is_overdue) {
        result.unjudged = rs_intern_format("some ranks have waited for %s or more, but rank %d, for which they wait, "
                                           "was still making progress",
                                           rs_show_duration(waits->snapshot.hang_after_ns).text,
                                           rs_slot_rank(waits, (int32_t)search.roots.items[0]));
    }
    report(&search, findings, &result);
    rs_candidates_free(&search.candidates);
    RS_VEC_FREE(&search.roots);
    return result;
}
