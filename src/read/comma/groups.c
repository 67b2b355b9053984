#include "read/comma/groups.h"

/* With fewer, sends to every lower and some higher rank may be a pipeline stage's. */
#define LEAST_ALL_TO_ALL_PEERS 3
/* Marks a member until it is removed. */
#define FOLDED RS_STATES

struct comma_group {
    struct rs_op op;
    RS_VEC(struct rs_child) children;
    int64_t bytes[RS_DIRECTIONS];
    int32_t counts[RS_DIRECTIONS];
    int32_t highest_rank;
};

static int by_group(const void *left, const void *right)
{
    const struct rs_comma_member *a = left;
    const struct rs_comma_member *b = right;
    if (a->rank != b->rank) {
        return RS_COMPARE((uintptr_t)a->rank, (uintptr_t)b->rank);
    }
    return a->parent != b->parent ? RS_COMPARE(a->parent, b->parent) : RS_COMPARE(a->comm, b->comm);
}

static int by_group_then_place(const void *a, const void *b)
{
    int order = by_group(a, b);
    return order != 0 ? order
                      : RS_COMPARE(((const struct rs_comma_member *)a)->op, ((const struct rs_comma_member *)b)->op);
}

static int64_t earlier(int64_t a, int64_t b)
{
    return a == RS_NO_TIME || (b != RS_NO_TIME && b < a) ? b : a;
}

static void add_member(struct comma_group *group, const struct rs_rank *rank, const struct rs_op *op)
{
    struct rs_child *peer = RS_VEC_PUSH(&group->children, rs_blank_child(RS_CHILD_PEER));
    peer->direction = op->kind == RS_OP_SEND ? RS_DIRECTION_SEND : RS_DIRECTION_RECV;
    peer->peer = op->peer;
    peer->bytes = op->bytes;
    peer->start_ns = op->start_ns;
    peer->end_ns = op->end_ns;
    group->counts[peer->direction]++;
    group->bytes[peer->direction] = RS_MIN(group->bytes[peer->direction] + RS_MAX(op->bytes, 0), RS_MAX_BYTES);
    group->highest_rank = RS_MAX(group->highest_rank, op->peer);
    group->op.enqueue_ns = earlier(group->op.enqueue_ns, op->enqueue_ns);
    group->op.start_ns = earlier(group->op.start_ns, op->start_ns);
    group->op.end_ns = RS_MAX(group->op.end_ns, op->end_ns);
    group->op.timing = RS_MAX(group->op.timing, op->timing);
    struct rs_detail detail = rs_op_detail(rank, op);
    for (size_t i = 0; i < detail.child_count; i++) {
        RS_VEC_PUSH(&group->children, detail.children[i]);
    }
}

/* The group takes the place of its first member. A copy from a rank to itself is left out. */
static void fold(const struct rs_comma_member *members, size_t count)
{
    struct rs_rank *rank = members[0].rank;
    int32_t own = rank->comms.items[members[0].comm].membership.rank;
    struct comma_group group = {.op = RS_BLANK_OP, .highest_rank = own};
    for (size_t i = 0; i < count; i++) {
        struct rs_op *op = &rank->ops.items[members[i].op];
        if (op->peer != own) {
            add_member(&group, rank, op);
        }
        op->state = FOLDED;
    }
    int32_t sends = group.counts[RS_DIRECTION_SEND];
    bool to_all = sends >= LEAST_ALL_TO_ALL_PEERS && sends == group.highest_rank && group.counts[RS_DIRECTION_RECV] > 0;
    group.op.kind = to_all ? RS_OP_ALL_TO_ALL : RS_OP_SENDRECV;
    group.op.bytes = RS_MAX(group.bytes[RS_DIRECTION_SEND], group.bytes[RS_DIRECTION_RECV]);
    if (to_all) {
        /* S includes the rank's own share. */
        group.op.bytes = RS_MIN(group.op.bytes + group.op.bytes / sends, RS_MAX_BYTES);
    }
    group.op.comm = members[0].comm;
    if (group.children.count > 0) {
        group.op.detail = rs_rank_add_detail(rank, &(struct rs_detail){group.children.items, group.children.count});
        rank->ops.items[members[0].op] = group.op;
    }
    RS_VEC_FREE(&group.children);
}

static bool is_not_folded(const struct rs_op *op, const void *context RS_UNUSED)
{
    return op->state != FOLDED;
}

void rs_comma_fold_groups(rs_comma_members *members)
{
    RS_VEC_SORT(members, by_group_then_place);
    for (size_t first = 0, end = 0; first < members->count; first = end) {
        const struct rs_comma_member *group = &members->items[first];
        while (end < members->count && by_group(group, &members->items[end]) == 0) {
            end++;
        }
        if (end - first > 1) {
            fold(group, end - first);
        }
        if (end == members->count || members->items[end].rank != group->rank) {
            rs_rank_filter_ops(group->rank, is_not_folded, NULL);
        }
    }
}
