#include "analyse/hang/variants.h"

#define MAX_VARIANTS 8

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
    return earlier == NULL && (rank->earlier_ops > 0 || rs_call_follows_others(later));
}

/*
 * NCCL numbers each kind apart, so a member that called another kind has a number that matches nothing. Its call is
 * found by position instead: the one after the last collective that both made.
 */
static const struct rs_call *call_in_its_place(const struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked,
                                               const struct rs_participant *participant)
{
    if (participant->queue == NULL || rs_blocked_op_is_transfer(blocked) ||
        (blocked->call->op->flags & RS_FLAG_SEQ_SHARED)) {
        return participant->call;
    }
    const struct rs_call *anchor = blocked->call == blocked->queue->calls.items ? NULL : blocked->call - 1;
    const struct rs_call *own_anchor = NULL;
    if (anchor != NULL) {
        own_anchor = rs_queue_at_or_before(participant->queue, rs_call_series(anchor), anchor->seq);
        if (own_anchor == NULL || own_anchor->seq != anchor->seq ||
            own_anchor == RS_VEC_LAST(&participant->queue->calls)) {
            return participant->call;
        }
    }
    const struct rs_call *next = own_anchor == NULL ? participant->queue->calls.items : own_anchor + 1;
    bool is_unbroken = !has_gap_between(snapshot->states[blocked->queue->slot].rank, anchor, blocked->call) &&
                       !has_gap_between(snapshot->states[participant->who.slot].rank, own_anchor, next);
    return is_unbroken && next->op->kind != blocked->call->op->kind ? next : participant->call;
}

static enum rs_difference calls_differ(const struct rs_blocked_op *blocked, const struct rs_call *a,
                                       const struct rs_call *b)
{
    if (!rs_blocked_op_is_transfer(blocked)) {
        return rs_collectives_differ(a->op, b->op);
    }
    /* Without numbers the two are only presumed to be a pair, unless nothing stands before either. */
    bool is_pair = blocked->call->seq != RS_UNKNOWN || rs_blocked_op_count_if(blocked, rs_participant_has_arrived) == 2;
    return is_pair && rs_known_to_differ(a->bytes, b->bytes, RS_UNKNOWN) ? RS_DIFFERENCE_SIZE : RS_DIFFERENCE_NONE;
}

static struct rs_call_variant *variant_for(struct rs_variants *calls, const struct rs_blocked_op *blocked,
                                           const struct rs_call *call)
{
    RS_VEC_FOR (variant, &calls->variants) {
        enum rs_difference difference = calls_differ(blocked, variant->callers.items[0].call, call);
        if (difference == RS_DIFFERENCE_NONE) {
            return variant;
        }
        calls->difference = calls->difference == RS_DIFFERENCE_NONE ? difference : calls->difference;
    }
    if (calls->variants.count < MAX_VARIANTS) {
        return RS_VEC_PUSH(&calls->variants, (struct rs_call_variant){0});
    }
    RS_VEC_LAST(&calls->variants)->is_mixed = true;
    return RS_VEC_LAST(&calls->variants);
}

struct rs_variants rs_variants_at(const struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked)
{
    struct rs_variants calls = {0};
    RS_VEC_FOR (participant, &blocked->participants) {
        const struct rs_call *call = call_in_its_place(snapshot, blocked, participant);
        if (call != NULL) {
            struct rs_call_variant *variant = variant_for(&calls, blocked, call);
            RS_VEC_PUSH(&variant->callers, (struct rs_caller){participant->who.slot, call});
        }
    }
    return calls;
}

void rs_variants_free(struct rs_variants *calls)
{
    RS_VEC_FOR (variant, &calls->variants) {
        RS_VEC_FREE(&variant->callers);
    }
    RS_VEC_FREE(&calls->variants);
}

static void compare_shares(const struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked,
                           const struct rs_participant *participant, struct rs_map *sizes, rs_bad_shares *bad)
{
    struct rs_detail detail = rs_op_detail(snapshot->states[participant->who.slot].rank, participant->call->op);
    for (size_t i = 0; i < detail.child_count; i++) {
        const struct rs_child *child = &detail.children[i];
        int32_t peer = rs_comm_member(&snapshot->job->comms.items[blocked->queue->comm], child->peer).rank;
        if (child->kind != RS_CHILD_PEER || peer == RS_UNKNOWN || child->bytes == RS_UNKNOWN) {
            continue;
        }
        bool sends = child->direction == RS_DIRECTION_SEND;
        struct rs_bad_share share = {sends ? participant->who.rank : peer, sends ? peer : participant->who.rank, 0, 0};
        struct rs_key key = {(uint64_t)share.sender * RS_MAX_RANKS + (uint64_t)share.receiver, (uint64_t)child->index};
        int64_t theirs = *rs_map_put(sizes, key, child->bytes);
        if (theirs != child->bytes) {
            share.sent = sends ? child->bytes : theirs;
            share.expected = sends ? theirs : child->bytes;
            RS_VEC_PUSH(bad, share);
        }
    }
}

rs_bad_shares rs_find_bad_shares(const struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked)
{
    rs_bad_shares bad = {0};
    struct rs_map sizes = {0};
    RS_VEC_FOR (participant, &blocked->participants) {
        if (participant->call != NULL && participant->call->op->kind == RS_OP_ALL_TO_ALL) {
            compare_shares(snapshot, blocked, participant, &sizes, &bad);
        }
    }
    rs_map_free(&sizes);
    return bad;
}

bool rs_blocked_op_is_mismatched(const struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked)
{
    struct rs_variants calls = rs_variants_at(snapshot, blocked);
    rs_bad_shares shares = rs_find_bad_shares(snapshot, blocked);
    bool is_mismatched = calls.variants.count > 1 || shares.count > 0;
    rs_variants_free(&calls);
    RS_VEC_FREE(&shares);
    return is_mismatched;
}
