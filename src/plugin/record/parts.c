#include "plugin/record/parts.h"

void *rs_part_begin(enum rs_token_kind token_kind, const struct rs_new_part *new_part)
{
    struct rs_claim claim = rs_pool_claim(&rs_tables.parts, 0);
    if (claim.slot == RS_NO_SLOT) {
        RS_STORE(rs_tables.lost_parts, true);
        return NULL;
    }
    struct rs_part_slot *part = rs_part_slot(claim.slot);
    RS_STORE(part->op, (uintptr_t)new_part->op);
    RS_STORE(part->parent, (uintptr_t)new_part->parent);
    RS_STORE(part->start, new_part->start);
    RS_STORE(part->end, RS_NO_STAMP);
    RS_STORE(part->bytes, new_part->bytes);
    RS_STORE(part->waited[RS_WAIT_GPU - 1], RS_UNKNOWN);
    RS_STORE(part->waited[RS_WAIT_PEER - 1], new_part->peer_wait);
    RS_STORE(part->waited[RS_WAIT_WIRE - 1], RS_UNKNOWN);
    RS_STORE(part->index, new_part->index >= 0 && new_part->index <= INT32_MAX ? new_part->index : RS_UNKNOWN);
    RS_STORE(part->peer, rs_sane_rank(new_part->peer));
    RS_STORE(part->kind, new_part->kind);
    RS_STORE(part->direction, new_part->direction);
    RS_STORE(part->channel, new_part->channel);
    RS_STORE(part->waits_on, RS_WAIT_NONE);
    RS_STORE(part->is_stale, new_part->is_stale);
    void *token = rs_token(token_kind, rs_slot_reference(&part->head, claim.slot));
    rs_pool_publish(&rs_tables.parts, claim);
    return token;
}
