/*
 * What the encoder and the decoder of operations share. A job repeats a few shapes (all of an operation but its
 * sequence number and times), so a block spells each out at its first use and then gives its number.
 */
#pragma once

#include "format/rsc/block.h"

/* The last place is defined afresh at each use, so a block never runs out. */
#define RS_SHAPES 256

/* Member, least value, greatest value and, for a name, its set. In `detail` a shape holds enum rs_shape_part. */
#define RS_NOT_A_NAME RS_NAME_SETS
#define RS_SHAPE_MEMBERS(X)                              \
    X(bytes, RS_UNKNOWN, RS_MAX_BYTES, RS_NOT_A_NAME)    \
    X(kind, 0, UINT8_MAX, RS_NAMES_OP)                   \
    X(comm, 0, UINT32_MAX, RS_NOT_A_NAME)                \
    X(peer, RS_UNKNOWN, RS_MAX_RANKS - 1, RS_NOT_A_NAME) \
    X(dtype, 0, UINT8_MAX, RS_NAMES_DTYPE)               \
    X(proto, 0, UINT8_MAX, RS_NAMES_PROTO)               \
    X(channels, 0, UINT16_MAX, RS_NOT_A_NAME)            \
    X(algo, 0, UINT8_MAX, RS_NAMES_ALGO)                 \
    X(detail, 0, RS_HAS_DETAIL * 2 - 1, RS_NOT_A_NAME)   \
    X(state, 0, RS_STATES - 1, RS_NOT_A_NAME)            \
    X(timing, 0, RS_TIMINGS - 1, RS_NOT_A_NAME)          \
    X(flags, 0, UINT16_MAX, RS_NOT_A_NAME)

enum rs_shape_part {
    RS_HAS_ENQUEUE = 1,
    RS_HAS_START = 2,
    RS_HAS_END = 4,
    RS_HAS_DETAIL = 8,
    /* Rows with these get code of their own, which tests for none of them. */
    RS_USUAL_PARTS = RS_HAS_ENQUEUE | RS_HAS_START | RS_HAS_END,
};

/* Both sides predict the same values from what came before, and the file holds the differences. */
struct rs_shapes {
    struct rs_op ops[RS_SHAPES];
    int64_t duration[RS_SHAPES]; /* the last one of each shape */
    int64_t next_seq[RS_SHAPES]; /* indexed by series */
    uint8_t series[RS_SHAPES];   /* the first shape with the same communicator, kind and peer */
    unsigned count;              /* also the number that announces a new shape */
    struct rs_op last_defined;
};

static inline void rs_shapes_reset(struct rs_shapes *shapes)
{
    shapes->count = 0;
    shapes->last_defined = RS_BLANK_OP;
}

static inline unsigned rs_shapes_define(struct rs_shapes *shapes, const struct rs_op *shape)
{
    unsigned number = shapes->count;
    shapes->ops[number] = *shape;
    shapes->last_defined = *shape;
    shapes->duration[number] = 0;
    shapes->next_seq[number] = 0;
    unsigned series = 0;
    while (shapes->ops[series].comm != shape->comm || shapes->ops[series].kind != shape->kind ||
           (rs_kind_has_peer(shape->kind) && shapes->ops[series].peer != shape->peer)) {
        series++;
    }
    shapes->series[number] = (uint8_t)series;
    shapes->count += number < RS_SHAPES - 1;
    return number;
}
