#include "format/rsc/detail.h"
#include "format/rsc/ops.h"
#include "format/rsc/shape.h"

struct decoder {
    const struct rs_op_resolver *resolver;
    struct rs_shapes shapes;          /* in the file's terms */
    struct rs_op resolved[RS_SHAPES]; /* in the caller's */
    rs_children children;
};

static int64_t get_member(struct rs_wire *wire, int64_t least, int64_t most, enum rs_name_set set)
{
    int64_t value = rs_wire_check(wire, rs_wire_get_signed(wire), least, most);
    bool is_custom = set != RS_NOT_A_NAME && value >= RS_FIRST_CUSTOM_NAME;
    return is_custom ? rs_name_id(set, rs_wire_get_text(wire)) : value;
}

/* Out of line and with its own copy of the cursor, so that the usual row keeps its cursor in registers. */
__attribute__((noinline)) static struct rs_wire get_shape(struct decoder *decoder, struct rs_wire wire)
{
    struct rs_op shape = decoder->shapes.last_defined;
    uint64_t changed = rs_wire_get(&wire);
#define GET_CHANGE(member, least, most, set)                                          \
    if (changed & 1) {                                                                \
        shape.member = (__typeof__(shape.member))get_member(&wire, least, most, set); \
    }                                                                                 \
    changed >>= 1;
    RS_SHAPE_MEMBERS(GET_CHANGE)
    wire.broken |= changed != 0;
    struct rs_op *resolved = &decoder->resolved[rs_shapes_define(&decoder->shapes, &shape)];
    *resolved = shape;
    resolved->comm = decoder->resolver->comm(decoder->resolver->context, shape.comm);
    resolved->detail = 0;
    return wire;
}

__attribute__((noinline)) static struct rs_wire get_detail(struct decoder *decoder, struct rs_wire wire,
                                                           struct rs_op *op)
{
    struct rs_detail detail = rs_rsc_get_detail(&wire, rs_op_time(op), &decoder->children);
    if (!wire.broken) {
        op->detail = decoder->resolver->detail(decoder->resolver->context, &detail);
    }
    return wire;
}

static inline int64_t get_predicted(struct rs_wire *wire, int64_t *predicted)
{
    *predicted = rs_wrapping_add(*predicted, rs_wire_get_signed(wire));
    return *predicted;
}

static inline int64_t check_time(struct rs_wire *wire, int64_t ns, int64_t least)
{
    return rs_wire_check(wire, ns, least, RS_MAX_TIME - 1);
}

static inline void get_times(struct rs_shapes *shapes, struct rs_wire *wire, unsigned number, struct rs_op *op)
{
    const int64_t earliest = 1 - RS_MAX_TIME;
    unsigned parts = shapes->ops[number].detail;
    if (parts & RS_HAS_ENQUEUE) {
        op->enqueue_ns = check_time(wire, get_predicted(wire, &shapes->enqueue_ns), earliest);
    }
    if (parts & RS_HAS_START) {
        op->start_ns = check_time(wire, get_predicted(wire, &shapes->busy_until_ns), earliest);
    }
    if (parts & RS_HAS_END) {
        shapes->busy_until_ns = rs_wrapping_add(shapes->busy_until_ns, get_predicted(wire, &shapes->duration[number]));
        op->end_ns = check_time(wire, shapes->busy_until_ns, RS_MAX(earliest, op->start_ns));
    }
}

static inline void get_row(struct decoder *decoder, struct rs_wire *wire, struct rs_op *op)
{
    struct rs_shapes *shapes = &decoder->shapes;
    uint64_t opening = rs_wire_get(wire);
    uint64_t number = opening / 2;
    if (RS_UNLIKELY(number > shapes->count)) {
        wire->broken = true;
        return;
    }
    if (RS_UNLIKELY(number == shapes->count)) {
        *wire = get_shape(decoder, *wire);
    }
    *op = decoder->resolved[number];
    int64_t *next_seq = &shapes->next_seq[shapes->series[number]];
    if (RS_UNLIKELY(opening % 2 == 1)) {
        get_predicted(wire, next_seq);
    }
    op->seq = rs_wire_check(wire, *next_seq, RS_UNKNOWN, INT64_MAX);
    *next_seq = rs_wrapping_add(op->seq, op->seq != RS_UNKNOWN);
    get_times(shapes, wire, (unsigned)number, op);
    if (shapes->ops[number].detail & RS_HAS_DETAIL) {
        *wire = get_detail(decoder, *wire, op);
    }
}

__attribute__((flatten)) bool rs_rsc_get_ops(const struct rs_block_head *head, const char *payload,
                                             const struct rs_op_resolver *resolver, struct rs_op *ops)
{
    struct rs_wire wire = {payload, payload + head->length};
    struct decoder decoder;
    decoder.resolver = resolver;
    decoder.children = (rs_children){0};
    rs_shapes_reset(&decoder.shapes, rs_wire_get_signed(&wire));
    for (uint32_t i = 0; i < head->count && !wire.broken; i++) {
        get_row(&decoder, &wire, &ops[i]);
    }
    RS_VEC_FREE(&decoder.children);
    return !wire.broken;
}
