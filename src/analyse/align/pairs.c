#include "analyse/align/pairs.h"

struct pair_grouping {
    struct rs_aligner *aligner;
    struct rs_map ends; /* has each slot, kind and peer that occur together */
};

static bool lacks_only_comm(const struct rs_rank *rank, const struct rs_op *op)
{
    return rs_kind_has_peer(op->kind) && rs_op_wants_number(op) && op->peer != RS_UNKNOWN &&
           rs_op_membership(rank, op)->id == NULL;
}

static struct rs_key end_key(int32_t slot, uint8_t kind, int32_t peer)
{
    return (struct rs_key){(uint64_t)slot * RS_NAMES_PER_SET + kind, (uint64_t)peer};
}

/* Whether the member that the operation names has the opposite for this rank's place. */
static bool is_answered(const struct pair_grouping *pairing, struct rs_group_member member, const struct rs_op *op)
{
    uint8_t answer = op->kind == RS_OP_SEND ? RS_OP_RECV : RS_OP_SEND;
    int32_t other = (size_t)op->peer < member.group->slots.count ? member.group->slots.items[op->peer] : RS_UNKNOWN;
    return other >= 0 && op->peer != member.place && rs_map_find(&pairing->ends, end_key(other, answer, member.place));
}

/* Gives how many of the members' operations are not answered within the group. If `take`, it takes the others. */
static size_t try_group(const struct pair_grouping *pairing, struct rs_process_group *group, bool take)
{
    size_t unanswered = 0;
    RS_VEC_FOR (slot, &group->slots) {
        struct rs_group_member member = {group, (int32_t)(slot - group->slots.items)};
        struct rs_rank *rank = *slot >= 0 ? pairing->aligner->job->ranks.items[*slot] : NULL;
        for (size_t i = 0; rank != NULL && i < rank->ops.count; i++) {
            struct rs_op *op = &rank->ops.items[i];
            if (!lacks_only_comm(rank, op)) {
                continue;
            }
            if (!is_answered(pairing, member, op)) {
                unanswered++;
            } else if (take) {
                op->comm = rs_process_group_join(pairing->aligner->job, member);
                pairing->aligner->grouped++;
            }
        }
    }
    return unanswered;
}

/* The largest groups go first, and those that account for all their members' operations before any that do not. */
void rs_infer_groups_of_pairs(struct rs_aligner *aligner, const struct rs_process_groups *groups)
{
    struct pair_grouping pairing = {aligner};
    for (int32_t slot = 0; (size_t)slot < aligner->job->ranks.count; slot++) {
        const struct rs_rank *rank = aligner->job->ranks.items[slot];
        RS_VEC_FOR (op, &rank->ops) {
            if (lacks_only_comm(rank, op)) {
                rs_map_put(&pairing.ends, end_key(slot, op->kind, op->peer), true);
            }
        }
    }
    for (int pass = 0; pass < 2 && pairing.ends.count > 0; pass++) {
        RS_VEC_FOR (group, &groups->all) {
            if (pass > 0 || try_group(&pairing, *group, false) == 0) {
                try_group(&pairing, *group, true);
            }
        }
    }
    rs_map_free(&pairing.ends);
}
