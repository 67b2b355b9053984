#include "analyse/hang/dispute.h"

#define MAX_CAMPS 8

static bool has_gap_between(const struct rs_rank *rank, const struct rs_call *earlier, const struct rs_call *later)
{
    int64_t from_ns = RS_NO_TIME;
    if (earlier != NULL) {
        from_ns = earlier->op->enqueue_ns != RS_NO_TIME ? earlier->op->enqueue_ns : rs_op_time(earlier->op);
    }
    RS_VEC_FOR (gap, &rank->gaps) {
        if ((gap->to_ns == RS_NO_TIME || gap->to_ns >= from_ns) && gap->from_ns <= rs_op_time(later->op)) {
            return true;
        }
    }
    return earlier == NULL && (rank->earlier_ops > 0 || rs_call_had_forerunners(later));
}

/*
 * NCCL numbers each kind apart, so a member that called another kind has a number that matches nothing. Its call is
 * found by position instead: the one after the last collective that both made.
 */
static const struct rs_call *call_in_its_place(const struct rs_scene *scene, const struct rs_meeting *meeting,
                                               const struct rs_attendee *attendee)
{
    if (attendee->lane == NULL || rs_meeting_is_transfer(meeting) || (meeting->call->op->flags & RS_FLAG_SEQ_SHARED)) {
        return attendee->call;
    }
    const struct rs_call *anchor = meeting->call == meeting->lane->calls.items ? NULL : meeting->call - 1;
    const struct rs_call *own_anchor = NULL;
    if (anchor != NULL) {
        own_anchor = rs_lane_at_or_before(attendee->lane, rs_call_series(anchor), anchor->seq);
        if (own_anchor == NULL || own_anchor->seq != anchor->seq || own_anchor == RS_VEC_LAST(&attendee->lane->calls)) {
            return attendee->call;
        }
    }
    const struct rs_call *next = own_anchor == NULL ? attendee->lane->calls.items : own_anchor + 1;
    bool is_unbroken = !has_gap_between(scene->actors[meeting->lane->slot].rank, anchor, meeting->call) &&
                       !has_gap_between(scene->actors[attendee->who.slot].rank, own_anchor, next);
    return is_unbroken && next->op->kind != meeting->call->op->kind ? next : attendee->call;
}

static enum rs_difference calls_differ(const struct rs_meeting *meeting, const struct rs_call *a,
                                       const struct rs_call *b)
{
    if (!rs_meeting_is_transfer(meeting)) {
        return rs_collectives_differ(a->op, b->op);
    }
    /* Without numbers the two are only presumed to be a pair, unless nothing stands before either. */
    bool is_pair = meeting->call->seq != RS_UNKNOWN || rs_meeting_count_if(meeting, rs_attendee_has_arrived) == 2;
    return is_pair && rs_known_to_differ(a->bytes, b->bytes, RS_UNKNOWN) ? RS_DIFFERENCE_SIZE : RS_DIFFERENCE_NONE;
}

static struct rs_camp *camp_for(struct rs_dispute *dispute, const struct rs_meeting *meeting,
                                const struct rs_call *call)
{
    RS_VEC_FOR (camp, &dispute->camps) {
        enum rs_difference difference = calls_differ(meeting, camp->callers.items[0].call, call);
        if (difference == RS_DIFFERENCE_NONE) {
            return camp;
        }
        dispute->difference = dispute->difference == RS_DIFFERENCE_NONE ? difference : dispute->difference;
    }
    return dispute->camps.count < MAX_CAMPS ? RS_VEC_PUSH(&dispute->camps, (struct rs_camp){0})
                                            : RS_VEC_LAST(&dispute->camps);
}

struct rs_dispute rs_dispute_at(const struct rs_scene *scene, const struct rs_meeting *meeting)
{
    struct rs_dispute dispute = {0};
    RS_VEC_FOR (attendee, &meeting->attendees) {
        const struct rs_call *call = call_in_its_place(scene, meeting, attendee);
        if (call != NULL) {
            struct rs_camp *camp = camp_for(&dispute, meeting, call);
            RS_VEC_PUSH(&camp->callers, (struct rs_caller){attendee->who.slot, call});
        }
    }
    return dispute;
}

void rs_dispute_free(struct rs_dispute *dispute)
{
    RS_VEC_FOR (camp, &dispute->camps) {
        RS_VEC_FREE(&camp->callers);
    }
    RS_VEC_FREE(&dispute->camps);
}

static void compare_shares(const struct rs_scene *scene, const struct rs_meeting *meeting,
                           const struct rs_attendee *attendee, struct rs_map *sizes, rs_bad_shares *bad)
{
    struct rs_detail detail = rs_op_detail(scene->actors[attendee->who.slot].rank, attendee->call->op);
    for (size_t i = 0; i < detail.child_count; i++) {
        const struct rs_child *child = &detail.children[i];
        int32_t peer = rs_comm_member(&scene->job->comms.items[meeting->lane->comm], child->peer).rank;
        if (child->kind != RS_CHILD_PEER || peer == RS_UNKNOWN || child->bytes == RS_UNKNOWN) {
            continue;
        }
        bool sends = child->direction == RS_DIRECTION_SEND;
        struct rs_bad_share share = {sends ? attendee->who.rank : peer, sends ? peer : attendee->who.rank, 0, 0};
        struct rs_key key = {(uint64_t)share.sender * RS_MAX_RANKS + (uint64_t)share.receiver, (uint64_t)child->index};
        int64_t theirs = *rs_map_put(sizes, key, child->bytes);
        if (theirs != child->bytes) {
            share.sent = sends ? child->bytes : theirs;
            share.expected = sends ? theirs : child->bytes;
            RS_VEC_PUSH(bad, share);
        }
    }
}

rs_bad_shares rs_find_bad_shares(const struct rs_scene *scene, const struct rs_meeting *meeting)
{
    rs_bad_shares bad = {0};
    struct rs_map sizes = {0};
    RS_VEC_FOR (attendee, &meeting->attendees) {
        if (attendee->call != NULL && attendee->call->op->kind == RS_OP_ALL_TO_ALL) {
            compare_shares(scene, meeting, attendee, &sizes, &bad);
        }
    }
    rs_map_free(&sizes);
    return bad;
}
