#include "format/rsc/detail.h"
#include "format/rsc/ops.h"
#include "format/rsc/shape.h"

#define EARLIEST_NS (1 - RS_MAX_TIME)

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
static RS_OUT_OF_LINE struct rs_wire get_shape(struct decoder *decoder, struct rs_wire wire)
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

static RS_OUT_OF_LINE struct rs_wire get_detail(struct decoder *decoder, struct rs_wire wire, struct rs_op *op)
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

/* What each row passes on to the next. It is kept apart from the decoder, so that it stays in registers. */
struct cursor {
    struct rs_wire wire;
    int64_t enqueue_ns;
    int64_t busy_until_ns;
};

static inline void get_times(struct cursor *cursor, unsigned parts, int64_t *duration, struct rs_op *op)
{
    struct rs_wire *wire = &cursor->wire;
    int64_t least_end_ns = EARLIEST_NS;
    if (parts & RS_HAS_ENQUEUE) {
        op->enqueue_ns = check_time(wire, get_predicted(wire, &cursor->enqueue_ns), EARLIEST_NS);
    }
    if (parts & RS_HAS_START) {
        op->start_ns = check_time(wire, get_predicted(wire, &cursor->busy_until_ns), EARLIEST_NS);
        least_end_ns = op->start_ns;
    }
    if (parts & RS_HAS_END) {
        cursor->busy_until_ns = rs_wrapping_add(cursor->busy_until_ns, get_predicted(wire, duration));
        op->end_ns = check_time(wire, cursor->busy_until_ns, least_end_ns);
    }
}

static inline void get_row(struct decoder *decoder, struct cursor *cursor, struct rs_op *op)
{
    struct rs_shapes *shapes = &decoder->shapes;
    struct rs_wire *wire = &cursor->wire;
    uint64_t opening = rs_wire_get_small(wire);
    uint64_t number = opening / 2;
    if (RS_UNLIKELY(number >= shapes->count)) {
        if (number > shapes->count) {
            wire->broken = true;
            return;
        }
        *wire = get_shape(decoder, *wire);
    }
    *op = decoder->resolved[number];
    int64_t *next_seq = &shapes->next_seq[shapes->series[number]];
    if (RS_UNLIKELY(opening % 2 == 1)) {
        get_predicted(wire, next_seq);
    }
    op->seq = rs_wire_check(wire, *next_seq, RS_UNKNOWN, INT64_MAX);
    *next_seq = rs_wrapping_add(op->seq, op->seq != RS_UNKNOWN);
    unsigned parts = shapes->ops[number].detail;
    if (RS_LIKELY(parts == RS_USUAL_PARTS)) {
        get_times(cursor, RS_USUAL_PARTS, &shapes->duration[number], op);
        return;
    }
    get_times(cursor, parts, &shapes->duration[number], op);
    if (parts & RS_HAS_DETAIL) {
        *wire = get_detail(decoder, *wire, op);
    }
}

__attribute__((flatten)) bool rs_rsc_get_ops(const struct rs_block_head *head, const char *payload,
                                             const struct rs_op_resolver *resolver, struct rs_op *ops)
{
    struct cursor cursor = {{payload, payload + head->length}};
    cursor.enqueue_ns = rs_wire_get_signed(&cursor.wire);
    cursor.busy_until_ns = cursor.enqueue_ns;
    struct decoder decoder;
    decoder.resolver = resolver;
    decoder.children = (rs_children){0};
    rs_shapes_reset(&decoder.shapes);
    for (struct rs_op *op = ops, *end = ops + head->count; op < end && !cursor.wire.broken; op++) {
        rs_op_fetch_ahead(op);
        get_row(&decoder, &cursor, op);
    }
    RS_VEC_FREE(&decoder.children);
    return !cursor.wire.broken;
}
