/* Starts the record of a part of an operation. */
#pragma once

#include "plugin/table/tables.h"

struct rs_transfer_event {
    int64_t index;
    int32_t peer;
    uint8_t channel;
    bool is_send;
};

struct rs_new_part {
    enum rs_child_kind kind;
    const void *op;     /* its token */
    const void *parent; /* the token of the part that it belongs to, if any */
    uint64_t start;
    int64_t bytes;
    int64_t index;
    int64_t peer_wait; /* known from the start */
    int32_t peer;
    uint8_t channel;
    uint8_t direction;
    bool is_stale;
};

/* Its handle, or NULL if the table is full. */
void *rs_part_begin(enum rs_token_kind token_kind, const struct rs_new_part *new_part);

/* Whether the token is of an operation that began with this detail switched on. */
static inline bool rs_op_wants(const void *token, unsigned detail)
{
    const struct rs_op_slot *op = rs_op_of(token, RS_TOKEN_OP);
    return op != NULL && (RS_LOAD(op->call.details) & detail) != 0;
}

static inline void *rs_part_op(const struct rs_part_slot *part)
{
    return (void *)(uintptr_t)RS_LOAD(part->op);
}
