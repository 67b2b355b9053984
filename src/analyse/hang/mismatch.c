#include "analyse/hang/mismatch.h"

#include "analyse/hang/dispute.h"
#include "analyse/hang/habit.h"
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

bool rs_meeting_is_disputed(const struct rs_scene *scene, const struct rs_meeting *meeting)
{
    struct rs_dispute dispute = rs_dispute_at(scene, meeting);
    rs_bad_shares shares = rs_find_bad_shares(scene, meeting);
    bool is_disputed = dispute.camps.count > 1 || shares.count > 0;
    rs_dispute_free(&dispute);
    RS_VEC_FREE(&shares);
    return is_disputed;
}

static const struct rs_camp *largest_camp(const struct rs_dispute *dispute)
{
    const struct rs_camp *largest = NULL;
    size_t most = 0;
    RS_VEC_FOR (camp, &dispute->camps) {
        if (camp->callers.count >= most) {
            largest = camp->callers.count > most ? camp : NULL;
            most = camp->callers.count;
        }
    }
    return largest;
}

/* The one camp whose members did as they have done before, or NULL. */
static const struct rs_camp *faithful_camp(const struct rs_scene *scene, const struct rs_dispute *dispute)
{
    enum rs_likeness likeness = dispute->difference == RS_DIFFERENCE_OPERATION ? RS_LIKE_IN_SHAPE : RS_LIKE_EXACTLY;
    const struct rs_camp *faithful = NULL;
    int count = 0;
    RS_VEC_FOR (camp, &dispute->camps) {
        const struct rs_caller *caller = &camp->callers.items[0];
        struct rs_habit habit = rs_habit_at(&scene->actors[caller->slot], caller->call->turn, likeness);
        if (habit.period > 0 && !habit.broken) {
            faithful = camp;
            count++;
        }
    }
    return count == 1 ? faithful : NULL;
}

/* A camp's call, in just enough detail to tell it from the others. */
static const char *show_choice(const struct rs_meeting *meeting, const struct rs_dispute *dispute,
                               const struct rs_camp *camp)
{
    const struct rs_call *call = camp->callers.items[0].call;
    const char *kind = rs_op_kind_name(call->op->kind);
    if (rs_meeting_is_transfer(meeting)) {
        kind = rs_op_kind_name(camp == dispute->camps.items ? RS_OP_SEND : RS_OP_RECV);
    }
    const char *dtype = rs_name_text(RS_NAMES_DTYPE, call->op->dtype);
    if (dispute->difference == RS_DIFFERENCE_TYPE && dtype != NULL) {
        return rs_intern_format("%s of %s", kind, dtype);
    }
    if (dispute->difference == RS_DIFFERENCE_SIZE) {
        return rs_intern_format("%s of %s bytes", kind, rs_show_count(call->bytes).text);
    }
    return dispute->difference == RS_DIFFERENCE_ROOT ? rs_intern_format("%s with root %d", kind, call->op->root) : kind;
}

static void add_camp(struct rs_finding *finding, const struct rs_waits *waits, const struct rs_camp *camp)
{
    RS_VEC_FOR (caller, &camp->callers) {
        rs_finding_add_rank(finding, rs_slot_rank(waits, caller->slot));
    }
}

static void describe_camps(struct rs_candidate *candidate, const struct rs_waits *waits,
                           const struct rs_dispute *dispute)
{
    RS_VEC_FOR (camp, &dispute->camps) {
        struct rs_finding members = {0};
        add_camp(&members, waits, camp);
        const struct rs_call *call = camp->callers.items[0].call;
        bool finished = call->progress == RS_PROGRESS_FINISHED;
        rs_finding_add_reason(&candidate->finding, "%s called %s%s",
                              rs_show_ranks(members.ranks.items, members.ranks.count),
                              show_choice(candidate->meeting, dispute, camp), finished ? ", and finished it" : "");
        rs_finding_free(&members);
    }
}

static void blame_camps(struct rs_candidate *candidate, const struct rs_waits *waits, const struct rs_dispute *dispute,
                        const struct rs_camp *right)
{
    struct rs_finding *finding = &candidate->finding;
    const struct rs_camp *wrong = right == dispute->camps.items ? right + 1 : dispute->camps.items;
    const struct rs_caller *culprit = &wrong->callers.items[0];
    const struct rs_call *proper = right->callers.items[0].call;
    const char *called = show_choice(candidate->meeting, dispute, wrong);
    const char *expected = show_choice(candidate->meeting, dispute, right);
    uint8_t kind = rs_meeting_is_transfer(candidate->meeting) ? RS_OP_SEND : proper->op->kind;
    const char *where = rs_show_call(waits, candidate->meeting->lane->comm, kind, proper->seq);
    finding->ranks_are_culprits = true;
    finding->summary = rs_intern_format("%s called %s in place of %s.", rs_subject(finding), called, where);
    if (dispute->difference != RS_DIFFERENCE_OPERATION) {
        finding->summary = rs_intern_format("%s passed the wrong %s to %s.", rs_subject(finding),
                                            difference_names[dispute->difference], where);
    }
    finding->stack = rs_op_detail(waits->scene.actors[culprit->slot].rank, culprit->call->op).stack;
    rs_finding_add_text(finding, "called", called);
    rs_finding_add_text(finding, "expected", expected);
}

static void explain_dispute(struct rs_candidate *candidate, const struct rs_waits *waits,
                            const struct rs_dispute *dispute)
{
    struct rs_finding *finding = &candidate->finding;
    const struct rs_camp *majority = largest_camp(dispute);
    const struct rs_camp *right = majority != NULL ? majority : faithful_camp(&waits->scene, dispute);
    RS_VEC_FOR (camp, &dispute->camps) {
        if (camp != right) {
            add_camp(finding, waits, camp);
        }
    }
    rs_finding_add_text(finding, "differs_in", difference_names[dispute->difference]);
    describe_camps(candidate, waits, dispute);
    if (right == NULL) {
        finding->summary =
            rs_intern_format("%s disagree on the %s of %s.", rs_subject(finding), difference_names[dispute->difference],
                             rs_show_meeting(waits, candidate->meeting));
        rs_finding_add_reason(finding, "there is no majority, and their earlier calls do not show which is right");
        return;
    }
    blame_camps(candidate, waits, dispute, right);
    if (majority == NULL) {
        rs_finding_add_reason(finding, "there is no majority, but only %s departed from what it called before",
                              rs_show_ranks(finding->ranks.items, finding->ranks.count));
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
                                        rs_show_meeting(waits, candidate->meeting));
    rs_finding_add_text(finding, "differs_in", difference_names[RS_DIFFERENCE_SIZE]);
    rs_finding_add_reason(finding, "rank %d sends %s bytes where rank %d expects %s", first->sender,
                          rs_show_count(first->sent).text, first->receiver, rs_show_count(first->expected).text);
}

void rs_explain_mismatch(rs_candidates *candidates, const struct rs_waits *waits, const struct rs_meeting *meeting)
{
    struct rs_candidate *candidate = rs_candidates_add(candidates, RS_FINDING_MISMATCH, RS_GRADE_PLAIN);
    candidate->meeting = meeting;
    candidate->finding.advice = ADVICE;
    RS_VEC_PUSH(&candidate->nodes, rs_meeting_node(waits, meeting));
    struct rs_dispute dispute = rs_dispute_at(&waits->scene, meeting);
    rs_bad_shares shares = rs_find_bad_shares(&waits->scene, meeting);
    if (dispute.camps.count > 1) {
        explain_dispute(candidate, waits, &dispute);
    } else {
        explain_shares(candidate, waits, &shares);
    }
    rs_dispute_free(&dispute);
    RS_VEC_FREE(&shares);
}
