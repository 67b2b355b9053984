#include "analyse/hang/hang.h"

#include "analyse/hang/deadlock.h"
#include "analyse/hang/laggard.h"
#include "analyse/hang/mismatch.h"
#include "analyse/hang/presume.h"
#include "analyse/hang/roots.h"
#include "analyse/hang/stall.h"
#include "analyse/hang/unrecorded.h"
#include "base/intern.h"
#include "base/order.h"
#include "base/text.h"
#include "base/units.h"

#define MAX_REASONS 8
/* A standstill short of --hang-after is no hang, but past this, and far past any finished operation, it is not health.
 */
#define ODD_STANDSTILL_NS (5 * RS_SECOND)
#define ODD_STANDSTILL_FACTOR 4

/* What one pass over the operations shows, which for most jobs is that there is nothing to look into. */
struct glance {
    int64_t unfinished;
    int64_t oldest_ns;
    int64_t standstill_ns; /* the longest that a rank has had something unfinished and finished nothing */
    int64_t longest_finished_ns;
    bool has_heartbeats;
    bool may_be_stuck;
    bool cannot_follow;
    bool was_aborted;
};

static void glance_at_rank(struct glance *glance, const struct rs_rank *rank, int64_t hang_after_ns)
{
    int64_t heartbeat_ns = rs_last_heartbeat(rank);
    glance->has_heartbeats |= heartbeat_ns != RS_NO_TIME;
    int64_t last_end_ns = RS_NO_TIME;
    int64_t oldest_ns = 0;
    RS_VEC_FOR (op, &rank->ops) {
        bool is_done = op->state == RS_STATE_DONE;
        if (is_done && !rs_end_is_doubtful(rank, op, hang_after_ns)) {
            last_end_ns = RS_MAX(last_end_ns, op->end_ns);
            glance->longest_finished_ns = RS_MAX(glance->longest_finished_ns, rs_op_duration(op));
            continue;
        }
        bool has_age = heartbeat_ns != RS_NO_TIME && rs_op_is_dated(op);
        int64_t age_ns = has_age ? heartbeat_ns - rs_op_time(op) : 0;
        bool is_overdue = rs_op_is_dumped(rank, op) || (has_age && age_ns >= hang_after_ns);
        glance->may_be_stuck |= is_overdue;
        glance->cannot_follow |= is_overdue && !is_done && !rs_op_is_joinable(rank, op);
        glance->was_aborted |= op->state == RS_STATE_ABORTED;
        glance->unfinished += !is_done;
        oldest_ns = RS_MAX(oldest_ns, is_done ? 0 : age_ns);
    }
    bool has_finished_since = oldest_ns > 0 && last_end_ns > heartbeat_ns - oldest_ns;
    glance->oldest_ns = RS_MAX(glance->oldest_ns, oldest_ns);
    glance->standstill_ns = RS_MAX(glance->standstill_ns, has_finished_since ? heartbeat_ns - last_end_ns : oldest_ns);
}

struct search {
    struct rs_waits waits;
    rs_candidates candidates;
    rs_nodes roots;
    bool reaches_no_record;
    bool reaches_left_out;
};

static void look_at_end(void *context, const uint32_t *nodes, size_t count)
{
    struct search *search = context;
    const struct rs_waits *waits = &search->waits;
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

/* A rank that was killed, or a mismatch, is a cause even if nobody has waited long for it yet. */
static rs_nodes find_starts(const struct rs_waits *waits)
{
    rs_nodes starts = {0};
    for (int32_t slot = 0; slot < waits->snapshot.rank_count; slot++) {
        const struct rs_rank_state *state = &waits->snapshot.states[slot];
        if (rs_rank_is_stuck(&waits->snapshot, state)) {
            RS_VEC_PUSH(&starts, waits->first_op[slot] + (uint32_t)state->unfinished.count - 1);
        } else if (state->stop_reason == RS_STOP_DEAD && state->rank->exit_ns == RS_NO_TIME) {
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

static void find_candidates(struct search *search)
{
    rs_nodes starts = find_starts(&search->waits);
    rs_graph_find_ends(&search->waits.graph, &starts, look_at_end, search);
    RS_VEC_FREE(&starts);
    RS_VEC_SORT(&search->roots, rs_ascending_uint32);
    rs_explain_roots(&search->candidates, &search->waits, &search->roots);
    if (search->reaches_no_record) {
        rs_explain_unrecorded(&search->candidates, &search->waits);
    }
    if (search->reaches_left_out) {
        rs_explain_left_out(&search->candidates, &search->waits);
    }
}

/* The first of a kind tells the story, and the rest add their ranks to it. */
static void absorb(struct rs_candidate *first, const struct rs_candidate *other)
{
    size_t before = first->finding.ranks.count;
    RS_VEC_FOR (rank, &other->finding.ranks) {
        rs_finding_add_rank(&first->finding, *rank);
    }
    RS_VEC_FOR (node, &other->nodes) {
        RS_VEC_PUSH(&first->nodes, *node);
    }
    if (first->finding.ranks.count > before && first->finding.reasons.count < MAX_REASONS) {
        rs_finding_add_reason(&first->finding, "%s", other->finding.summary);
    }
}

static void report(struct search *search, rs_findings *findings)
{
    enum rs_grade best = RS_GRADE_UNSEEN;
    RS_VEC_FOR (candidate, &search->candidates) {
        best = RS_MIN(best, candidate->grade);
    }
    struct rs_candidate *firsts[RS_FINDING_KIND_COUNT][2] = {0};
    RS_VEC(struct rs_candidate *) told = {0};
    RS_VEC_FOR (candidate, &search->candidates) {
        struct rs_candidate **first = &firsts[candidate->finding.kind][candidate->finding.ranks_are_culprits];
        if (candidate->grade == best && *first != NULL) {
            absorb(*first, candidate);
        } else if (candidate->grade == best) {
            *first = *RS_VEC_PUSH(&told, candidate);
        }
    }
    RS_VEC_FOR (candidate, &told) {
        rs_candidate_complete(*candidate, &search->waits);
        RS_VEC_PUSH(findings, (*candidate)->finding);
        (*candidate)->finding = (struct rs_finding){0};
    }
    RS_VEC_FREE(&told);
}

/* Gives why it could not be judged, or NULL. */
static const char *inquire(const struct rs_match *match, int64_t hang_after_ns, rs_findings *findings)
{
    struct search search = {0};
    const char *unjudged = NULL;
    rs_waits_build(&search.waits, match, hang_after_ns);
    if (search.waits.snapshot.is_skewed) {
        unjudged = "the dumps were taken at different moments while the job was still running";
    } else {
        find_candidates(&search);
        report(&search, findings);
    }
    if (search.candidates.count == 0 && search.roots.count > 0) {
        unjudged = rs_intern_format("some ranks have waited for %s or more, but rank %d, for which they wait, was "
                                    "still making progress",
                                    rs_show_duration(hang_after_ns).text,
                                    rs_slot_rank(&search.waits, (int32_t)search.roots.items[0]));
    }
    RS_VEC_FOR (candidate, &search.candidates) {
        rs_candidate_free(candidate);
    }
    RS_VEC_FREE(&search.candidates);
    RS_VEC_FREE(&search.roots);
    rs_waits_free(&search.waits);
    return unjudged;
}

static const char *doubt_from(const struct glance *glance, int64_t hang_after_ns)
{
    if (glance->cannot_follow) {
        return "overdue operations lack the communicator, number or peer that would tie them to other ranks";
    }
    if (glance->unfinished > 0 && !glance->has_heartbeats) {
        return "operations are unfinished, and without heartbeats a hung job looks like one that was stopped";
    }
    bool is_odd = glance->standstill_ns >= ODD_STANDSTILL_NS &&
                  glance->standstill_ns / ODD_STANDSTILL_FACTOR > glance->longest_finished_ns;
    if (glance->standstill_ns < hang_after_ns && (is_odd || (glance->was_aborted && glance->standstill_ns > 0))) {
        return rs_intern_format("the records end in a wait of %s, which is odd but short of --hang-after",
                                rs_show_duration(glance->standstill_ns).text);
    }
    return NULL;
}

struct rs_hang_result rs_find_hangs(const struct rs_match *match, int64_t hang_after_ns, rs_findings *findings)
{
    struct glance glance = {0};
    RS_VEC_FOR (rank, &match->job->ranks) {
        glance_at_rank(&glance, *rank, hang_after_ns);
    }
    struct rs_hang_result result = {0};
    size_t before = findings->count;
    bool has_no_timer = glance.was_aborted || (glance.unfinished > 0 && !glance.has_heartbeats);
    if (glance.may_be_stuck || has_no_timer) {
        result.unjudged = inquire(match, hang_after_ns, findings);
    }
    if (findings->count > before) {
        bool is_timed = glance.has_heartbeats || !glance.may_be_stuck;
        result.note = is_timed ? NULL : "dumps do not say how long they waited, so they are taken as a hang";
        return result;
    }
    result.unjudged = result.unjudged != NULL ? result.unjudged : doubt_from(&glance, hang_after_ns);
    result.advice = "Look again later, or with a lower --hang-after, with records from every rank.";
    if (result.unjudged == NULL && glance.unfinished > 0) {
        result.note = rs_intern_format("%s operation%s unfinished when the records end, the oldest for %s",
                                       rs_show_count(glance.unfinished).text, glance.unfinished == 1 ? " is" : "s are",
                                       rs_show_duration(glance.oldest_ns).text);
    }
    return result;
}
