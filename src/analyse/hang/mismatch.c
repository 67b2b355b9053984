#include "analyse/hang/mismatch.h"

#include "analyse/hang/history.h"
#include "analyse/hang/skip.h"
#include "analyse/hang/variants.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#include <inttypes.h>

#define ADVICE \
    "Look for a branch or a tensor shape that depends on the rank or on its data; the hardware is not at fault."

static const char *const difference_names[] = {
    [RS_DIFFERENCE_OPERATION] = "operation",
    [RS_DIFFERENCE_TYPE] = "type",
    [RS_DIFFERENCE_SIZE] = "size",
    [RS_DIFFERENCE_ROOT] = "root",
};

/* The call of more than half of the callers, or NULL. Where each passes a size of its own, a few agree by chance. */
static const struct rs_call_variant *majority_variant(const struct rs_variants *calls)
{
    size_t callers = 0;
    RS_VEC_FOR (variant, &calls->variants) {
        callers += variant->callers.count;
    }
    RS_VEC_FOR (variant, &calls->variants) {
        if (!variant->is_mixed && 2 * variant->callers.count > callers) {
            return variant;
        }
    }
    return NULL;
}

/* The one variant whose members did as they have done before, or NULL. */
static const struct rs_call_variant *usual_variant(const struct rs_snapshot *snapshot, const struct rs_variants *calls)
{
    enum rs_likeness likeness = calls->difference == RS_DIFFERENCE_OPERATION ? RS_LIKE_IN_SHAPE : RS_LIKE_EXACTLY;
    const struct rs_call_variant *as_usual = NULL;
    int count = 0;
    RS_VEC_FOR (variant, &calls->variants) {
        const struct rs_caller *caller = &variant->callers.items[0];
        struct rs_call_period repeat =
            rs_call_period_at(&snapshot->states[caller->slot], caller->call->position, likeness);
        if (!variant->is_mixed && repeat.period > 0 && !repeat.broken) {
            as_usual = variant;
            count++;
        }
    }
    return count == 1 ? as_usual : NULL;
}

/* Of two variants, the one whose members skipped nothing, if the other's did; otherwise NULL. */
static const struct rs_call_variant *
variant_without_skip(const struct rs_waits *waits, const struct rs_blocked_op *blocked, const struct rs_variants *calls)
{
    const struct rs_call_variant *variants = calls->variants.items;
    bool first_skipped = rs_skipped_by(waits, blocked, variants[0].callers.items[0].slot) != NULL;
    bool second_skipped = rs_skipped_by(waits, blocked, variants[1].callers.items[0].slot) != NULL;
    return calls->variants.count == 2 && first_skipped != second_skipped ? &variants[first_skipped] : NULL;
}

/* A variant's call, in just enough detail to tell it from the others. */
static const char *show_choice(const struct rs_blocked_op *blocked, const struct rs_variants *calls,
                               const struct rs_call_variant *variant)
{
    const struct rs_call *call = variant->callers.items[0].call;
    const char *kind = rs_op_kind_name(call->op->kind);
    if (rs_blocked_op_is_transfer(blocked)) {
        kind = rs_op_kind_name(variant == calls->variants.items ? RS_OP_SEND : RS_OP_RECV);
    }
    const char *dtype = rs_name_text(RS_NAMES_DTYPE, call->op->dtype);
    if (calls->difference == RS_DIFFERENCE_TYPE && dtype != NULL) {
        return rs_intern_format("%s of %s", kind, dtype);
    }
    if (calls->difference == RS_DIFFERENCE_SIZE) {
        return rs_intern_format("%s of %s %s", kind, rs_show_count(call->bytes).text,
                                call->op->flags & RS_FLAG_ELEMENTS ? "elements" : "bytes");
    }
    return calls->difference == RS_DIFFERENCE_ROOT ? rs_intern_format("%s with root %d", kind, call->op->root) : kind;
}

static void add_callers(rs_rank_set *ranks, const struct rs_waits *waits, const struct rs_call_variant *variant)
{
    RS_VEC_FOR (caller, &variant->callers) {
        RS_VEC_PUSH(ranks, rs_slot_rank(waits, caller->slot));
    }
    rs_rank_set_sort(ranks);
}

static void describe_variants(struct rs_candidate *candidate, const struct rs_waits *waits,
                              const struct rs_variants *calls)
{
    RS_VEC_FOR (variant, &calls->variants) {
        rs_rank_set members = {0};
        add_callers(&members, waits, variant);
        const struct rs_call *call = variant->callers.items[0].call;
        bool finished = call->progress == RS_PROGRESS_FINISHED;
        rs_finding_add_reason(&candidate->finding, "%s called %s%s", rs_show_rank_set(&members),
                              show_choice(candidate->blocked, calls, variant), finished ? ", and finished it" : "");
        RS_VEC_FREE(&members);
    }
}

static void blame_variants(struct rs_candidate *candidate, const struct rs_waits *waits,
                           const struct rs_variants *calls, const struct rs_call_variant *right)
{
    struct rs_finding *finding = &candidate->finding;
    const struct rs_call_variant *wrong = right == calls->variants.items ? right + 1 : calls->variants.items;
    const struct rs_caller *culprit = &wrong->callers.items[0];
    const struct rs_call *proper = right->callers.items[0].call;
    const char *called = show_choice(candidate->blocked, calls, wrong);
    const char *expected = show_choice(candidate->blocked, calls, right);
    uint8_t kind = rs_blocked_op_is_transfer(candidate->blocked) ? RS_OP_SEND : proper->op->kind;
    const char *where = rs_show_call(waits, candidate->blocked->queue->comm, kind, proper->seq);
    finding->ranks_are_culprits = true;
    finding->summary = rs_intern_format("%s called %s in place of %s.", rs_subject(finding), called, where);
    if (calls->difference != RS_DIFFERENCE_OPERATION) {
        finding->summary = rs_intern_format("%s passed the wrong %s to %s.", rs_subject(finding),
                                            difference_names[calls->difference], where);
    }
    finding->stack = rs_op_detail(waits->snapshot.states[culprit->slot].rank, culprit->call->op).stack;
    rs_finding_add_text(finding, "called", called);
    rs_finding_add_text(finding, "expected", expected);
    const struct rs_op *skipped =
        finding->ranks.count == 1 ? rs_skipped_by(waits, candidate->blocked, culprit->slot) : NULL;
    if (skipped != NULL) {
        rs_describe_skip(candidate, waits, culprit->slot, skipped);
    }
}

static void explain_variants(struct rs_candidate *candidate, const struct rs_waits *waits,
                             const struct rs_variants *calls)
{
    struct rs_finding *finding = &candidate->finding;
    const struct rs_call_variant *majority = majority_variant(calls);
    const struct rs_call_variant *right =
        majority != NULL ? majority : variant_without_skip(waits, candidate->blocked, calls);
    right = right != NULL ? right : usual_variant(&waits->snapshot, calls);
    RS_VEC_FOR (variant, &calls->variants) {
        if (variant != right) {
            add_callers(&finding->ranks, waits, variant);
        }
    }
    rs_finding_add_text(finding, "differs_in", difference_names[calls->difference]);
    describe_variants(candidate, waits, calls);
    if (right == NULL) {
        finding->summary =
            rs_intern_format("%s disagree on the %s of %s.", rs_subject(finding), difference_names[calls->difference],
                             rs_show_blocked_op(waits, candidate->blocked));
        rs_finding_add_reason(finding, "there is no majority, and their earlier calls do not show which is right");
        return;
    }
    blame_variants(candidate, waits, calls, right);
    if (majority == NULL) {
        rs_finding_add_reason(finding, "there is no majority, but only %s departed from what it called before",
                              rs_show_rank_set(&finding->ranks));
    }
}

static bool is_in_every_share(const rs_bad_shares *shares, int32_t rank)
{
    RS_VEC_FOR (share, shares) {
        if (share->sender != rank && share->receiver != rank) {
            return false;
        }
    }
    return true;
}

static void explain_shares(struct rs_candidate *candidate, const struct rs_waits *waits, const rs_bad_shares *shares)
{
    struct rs_finding *finding = &candidate->finding;
    const struct rs_bad_share *first = &shares->items[0];
    bool sender_is_common = is_in_every_share(shares, first->sender);
    finding->ranks_are_culprits = sender_is_common != is_in_every_share(shares, first->receiver);
    if (finding->ranks_are_culprits) {
        rs_finding_add_rank(finding, sender_is_common ? first->sender : first->receiver);
    }
    for (size_t i = 0; !finding->ranks_are_culprits && i < shares->count; i++) {
        rs_finding_add_rank(finding, shares->items[i].sender);
        rs_finding_add_rank(finding, shares->items[i].receiver);
    }
    finding->summary = rs_intern_format("%s %s on the split sizes of %s.", rs_subject(finding),
                                        rs_one_or_many(finding, "disagrees with its peers", "disagree"),
                                        rs_show_blocked_op(waits, candidate->blocked));
    rs_finding_add_text(finding, "differs_in", difference_names[RS_DIFFERENCE_SIZE]);
    rs_finding_add_reason(finding, "rank %d sends %s bytes where rank %d expects %s", first->sender,
                          rs_show_count(first->sent).text, first->receiver, rs_show_count(first->expected).text);
}

void rs_explain_mismatch(rs_candidates *candidates, const struct rs_waits *waits, const struct rs_blocked_op *blocked)
{
    struct rs_candidate *candidate = rs_candidates_add(candidates, RS_FINDING_MISMATCH, RS_GRADE_PLAIN);
    candidate->basis = RS_BASIS_CALLS;
    candidate->blocked = blocked;
    candidate->finding.advice = ADVICE;
    RS_VEC_PUSH(&candidate->nodes, rs_blocked_op_node(waits, blocked));
    struct rs_variants calls = rs_variants_at(&waits->snapshot, blocked);
    rs_bad_shares shares = rs_find_bad_shares(&waits->snapshot, blocked);
    if (calls.variants.count > 1) {
        explain_variants(candidate, waits, &calls);
    } else {
        explain_shares(candidate, waits, &shares);
    }
    rs_variants_free(&calls);
    RS_VEC_FREE(&shares);
}
