/* A pass over what joins instances. It is inlined, like its visitors, so that it works out only what they use. */
#pragma once

#include "analyse/match.h"

#define RS_CHILDREN_AHEAD 4

/* An operation or a peer child. `link` is where the match keeps its instance. */
struct rs_match_member {
    struct rs_part part;
    const struct rs_op *op;
    uint32_t comm; /* a place in its rank's list */
    int32_t peer;
    uint8_t kind;
    int64_t seq;
    int64_t duration_ns;
    uint32_t *link;
};

/* Gives how many of the operations after it it has taken as well, which for a child is none. */
typedef uint32_t rs_member_visitor(void *context, struct rs_match_member member);

static inline int64_t rs_timed_duration(const struct rs_op *op)
{
    return RS_LIKELY(rs_op_is_timed(op)) ? op->end_ns - op->start_ns : RS_UNKNOWN;
}

/* Gives whether the operation has any peer children. */
static RS_INLINE bool rs_visit_children(struct rs_match *match, int32_t slot, uint32_t place, rs_member_visitor *visit,
                                        void *context)
{
    const struct rs_rank *rank = match->job->ranks.items[slot];
    const struct rs_op *op = &rank->ops.items[place];
    const struct rs_stored_detail *detail = &rank->details.items[op->detail - 1];
    bool any = false;
    for (uint32_t i = detail->first_child; i < detail->first_child + detail->child_count; i++) {
        const struct rs_child *child = &rank->children.items[i];
        rs_fetch_ahead(child, RS_CHILDREN_AHEAD * sizeof *child);
        if (child->kind != RS_CHILD_PEER || child->direction == RS_DIRECTION_NONE) {
            continue;
        }
        any = true;
        visit(context, (struct rs_match_member){.part = {slot, place, i},
                                                .op = op,
                                                .comm = op->comm,
                                                .peer = child->peer,
                                                .kind = child->direction == RS_DIRECTION_SEND ? RS_OP_SEND : RS_OP_RECV,
                                                .seq = child->index,
                                                .duration_ns = rs_child_duration(op, child),
                                                .link = &match->child_instances[slot][i]});
    }
    return any;
}

static RS_INLINE void rs_visit_members_of(struct rs_match *match, int32_t slot, rs_member_visitor *visit, void *context)
{
    const struct rs_rank *rank = match->job->ranks.items[slot];
    uint32_t *links = match->op_instances[slot];
    for (size_t i = 0, count = rank->ops.count; i < count; i++) {
        const struct rs_op *op = &rank->ops.items[i];
        rs_op_fetch_ahead(op);
        if (RS_UNLIKELY(op->detail != 0) && !rs_kind_has_peer(op->kind) &&
            rs_visit_children(match, slot, (uint32_t)i, visit, context) && op->kind != RS_OP_ALL_TO_ALL) {
            continue;
        }
        i += visit(context, (struct rs_match_member){.part = {slot, (uint32_t)i, RS_NO_CHILD},
                                                     .op = op,
                                                     .comm = op->comm,
                                                     .peer = op->peer,
                                                     .kind = op->kind,
                                                     .seq = op->seq,
                                                     .duration_ns = rs_timed_duration(op),
                                                     .link = &links[i]});
    }
}
