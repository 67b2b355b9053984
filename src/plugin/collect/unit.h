/* Turns one unit of a backlog into a record. */
#pragma once

#include "plugin/collect/children.h"
#include "plugin/collect/resolve.h"

/* A unit's record so far, and the combined outcome of its tasks. */
struct rs_draft {
    struct rs_op op;
    struct rs_outcome outcome;
    struct rs_child_list *children;
    uint64_t user_tag;
    uint8_t stage;
    bool is_recorded; /* false for one that began while recording was off */
    bool is_empty;    /* a self-copy and nothing else */
};

/*
 * False if the unit is a group that may still grow, or a call that is being handed over.
 * `api_only_counts` numbers what NCCL does not, and is advanced.
 */
bool rs_unit_draft(struct rs_completion *completion, uint32_t unit, uint32_t api_only_counts[RS_COUNTED_KINDS],
                   struct rs_draft *draft);
/* Copies the outcome into the operation. */
void rs_draft_apply(struct rs_draft *draft);
