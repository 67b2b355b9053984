/* The blocks that hold operations. */
#pragma once

#include "format/rsc/block.h"

struct rs_op_batch {
    const struct rs_op *ops; /* `comm` is the number given to rs_rsc_put_membership() */
    size_t count;
    const struct rs_detail *details; /* what their `detail` refers to */
};

/* Writes as many blocks as it takes. Allocates only by growing `out`. */
void rs_rsc_put_ops(struct rs_out *out, uint16_t stream, struct rs_op_batch batch);
/* Writes one block, with as many of the first operations as fit. */
void rs_rsc_put_in_flight(struct rs_out *out, uint16_t stream, struct rs_op_batch batch);

/* Turns the file's references into the caller's values for rs_op.comm and rs_op.detail. */
struct rs_op_resolver {
    uint32_t (*comm)(void *context, uint32_t number);
    uint32_t (*detail)(void *context, const struct rs_detail *detail);
    void *context;
};

/* Decodes head->count operations, or fails if the payload breaks the format. Not for the plugin: it allocates. */
bool rs_rsc_get_ops(const struct rs_block_head *head, const char *payload, const struct rs_op_resolver *resolver,
                    struct rs_op *ops);
