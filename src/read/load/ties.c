#include "read/load/ties.h"

static void add_tie(rs_ties *ties, uint32_t comm, uint8_t kind, uint64_t pair, int64_t seq)
{
    if (comm != RS_NO_COMM && seq != RS_UNKNOWN) {
        RS_VEC_PUSH(ties, (struct rs_tie){{(uint64_t)comm << 8 | kind, pair}, seq});
    }
}

static uint64_t pair_of(uint32_t own, uint32_t peer, bool sends)
{
    return sends ? (uint64_t)own << 32 | peer : (uint64_t)peer << 32 | own;
}

void rs_ties_of(const struct rs_rank *rank, const struct rs_op *op, rs_ties *ties)
{
    uint32_t comm = rs_op_comm(rank, op);
    int32_t own = rs_op_membership(rank, op)->rank;
    ties->count = 0;
    if (rs_kind_has_peer(op->kind)) {
        add_tie(ties, comm, RS_OP_SEND, pair_of(own, op->peer, op->kind == RS_OP_SEND), op->seq);
        return;
    }
    struct rs_detail detail = op->kind == RS_OP_ALL_TO_ALL ? (struct rs_detail){0} : rs_op_detail(rank, op);
    for (size_t i = 0; i < detail.child_count; i++) {
        const struct rs_child *child = &detail.children[i];
        if (child->kind == RS_CHILD_PEER) {
            add_tie(ties, comm, RS_OP_SEND, pair_of(own, child->peer, child->direction == RS_DIRECTION_SEND),
                    child->index);
        }
    }
    if (ties->count == 0) {
        add_tie(ties, comm, op->kind, 0, op->seq);
    }
}
