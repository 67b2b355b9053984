#include "assemble/ties.h"

struct tie {
    struct rs_key series;
    int64_t seq;
};

/* Gives whether to stop. */
typedef bool tie_visitor(struct rs_map *firsts, struct tie tie);

static struct tie tie_of_pair(uint32_t comm, uint32_t own, uint32_t peer, bool sends, int64_t seq)
{
    uint64_t pair = sends ? (uint64_t)own << 32 | peer : (uint64_t)peer << 32 | own;
    return (struct tie){{(uint64_t)comm << 8 | RS_OP_SEND, pair}, seq};
}

static inline bool visit_ties(struct rs_map *firsts, const struct rs_rank *rank, const struct rs_op *op,
                              tie_visitor *visit)
{
    uint32_t comm = rs_op_comm(rank, op);
    int32_t own = rs_op_membership(rank, op)->rank;
    if (comm == RS_NO_COMM) {
        return false;
    }
    if (rs_kind_has_peer(op->kind)) {
        return visit(firsts, tie_of_pair(comm, own, op->peer, op->kind == RS_OP_SEND, op->seq));
    }
    struct rs_detail detail = op->kind == RS_OP_ALL_TO_ALL ? (struct rs_detail){0} : rs_op_detail(rank, op);
    bool has_pairs = false;
    for (size_t i = 0; i < detail.child_count; i++) {
        const struct rs_child *child = &detail.children[i];
        if (child->kind == RS_CHILD_PEER) {
            has_pairs = true;
            if (visit(firsts,
                      tie_of_pair(comm, own, child->peer, child->direction == RS_DIRECTION_SEND, child->index))) {
                return true;
            }
        }
    }
    return !has_pairs && visit(firsts, (struct tie){{(uint64_t)comm << 8 | op->kind, 0}, op->seq});
}

static bool lower(struct rs_map *firsts, struct tie tie)
{
    if (tie.seq != RS_UNKNOWN) {
        int64_t *first = rs_map_put(firsts, tie.series, tie.seq);
        *first = RS_MIN(*first, tie.seq);
    }
    return false;
}

static bool reaches(struct rs_map *firsts, struct tie tie)
{
    const int64_t *first = rs_map_find(firsts, tie.series);
    return first != NULL && tie.seq >= *first;
}

void rs_ties_lower(struct rs_map *firsts, const struct rs_rank *rank, const struct rs_op *op)
{
    visit_ties(firsts, rank, op, lower);
}

bool rs_ties_reach(const struct rs_map *firsts, const struct rs_rank *rank, const struct rs_op *op)
{
    return visit_ties((struct rs_map *)firsts, rank, op, reaches);
}
