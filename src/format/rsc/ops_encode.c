#include "base/hash.h"
#include "format/rsc/detail.h"
#include "format/rsc/ops.h"
#include "format/rsc/shape.h"

/* A block ends after the operation that takes it past this, which bounds what one damaged byte costs. */
#define USUAL_PAYLOAD ((size_t)(256 * RS_KIB))
#define TIMES_PER_ROW 3
#define LOOKUP_SLOTS 1024

/* A shape's members, packed for comparing. */
struct shape_key {
    uint64_t words[4];
};

struct encoder {
    struct rs_out *out;
    struct rs_shapes shapes;
    int64_t enqueue_ns;
    int64_t busy_until_ns; /* the latest start or end written */
    struct shape_key keys[RS_SHAPES];
    uint8_t lookup[LOOKUP_SLOTS]; /* 1 plus the number of a shape, by open addressing */
};

static unsigned parts_of(const struct rs_op *op)
{
    return (op->enqueue_ns != RS_NO_TIME ? RS_HAS_ENQUEUE : 0) | (op->start_ns != RS_NO_TIME ? RS_HAS_START : 0) |
           (op->end_ns != RS_NO_TIME ? RS_HAS_END : 0) | (op->detail != 0 ? RS_HAS_DETAIL : 0);
}

static struct shape_key key_of(const struct rs_op *op, uint64_t parts)
{
    uint64_t names = op->kind | op->dtype << 8 | op->algo << 16 | (uint64_t)op->proto << 24;
    return (struct shape_key){{
        (uint64_t)op->bytes,
        op->comm | (uint64_t)op->peer << 32,
        names | (uint64_t)op->state << 32 | (uint64_t)op->timing << 40,
        parts | (uint64_t)op->channels << 32 | (uint64_t)op->flags << 48,
    }};
}

static void put_member(struct rs_out *out, int64_t value, enum rs_name_set set)
{
    rs_wire_put_signed(out, value);
    if (set != RS_NOT_A_NAME && value >= RS_FIRST_CUSTOM_NAME) {
        rs_wire_put_text(out, rs_name_text(set, (uint8_t)value));
    }
}

/* A bit for each member that differs from the shape defined before, then those members. */
static void put_shape(struct rs_out *out, const struct rs_op *shape, const struct rs_op *previous)
{
    unsigned changed = 0;
    unsigned bit = 0;
#define NOTE_CHANGE(member, least, most, set) changed |= (unsigned)(shape->member != previous->member) << bit++;
    RS_SHAPE_MEMBERS(NOTE_CHANGE)
    rs_wire_put(out, changed);
#define PUT_CHANGE(member, least, most, set) \
    if (shape->member != previous->member) { \
        put_member(out, shape->member, set); \
    }
    RS_SHAPE_MEMBERS(PUT_CHANGE)
}

static uint8_t *find_shape(struct encoder *encoder, const struct shape_key *key)
{
    size_t at = rs_hash_mix(key->words[0] ^ key->words[2] << 16, key->words[1] ^ key->words[3] << 8);
    for (;; at++) {
        uint8_t *slot = &encoder->lookup[at % LOOKUP_SLOTS];
        if (*slot == 0 || memcmp(&encoder->keys[*slot - 1], key, sizeof *key) == 0) {
            return slot;
        }
    }
}

/* A row opens with its shape's number, doubled, plus one if its sequence number is not the next of its series. */
static void put_opening(struct encoder *encoder, unsigned number, int64_t seq)
{
    const struct rs_shapes *shapes = &encoder->shapes;
    rs_wire_put(encoder->out, number * 2 + (seq != shapes->next_seq[shapes->series[number]]));
}

static unsigned put_opening_and_shape(struct encoder *encoder, const struct rs_op *op, unsigned parts)
{
    struct shape_key key = key_of(op, parts);
    uint8_t *slot = find_shape(encoder, &key);
    if (RS_LIKELY(*slot != 0)) {
        put_opening(encoder, *slot - 1U, op->seq);
        return *slot - 1U;
    }
    struct rs_op previous = encoder->shapes.last_defined;
    struct rs_op shape = *op;
    shape.detail = parts;
    unsigned number = rs_shapes_define(&encoder->shapes, &shape);
    encoder->keys[number] = key;
    *slot = (uint8_t)(number < encoder->shapes.count ? number + 1 : 0);
    put_opening(encoder, number, op->seq);
    put_shape(encoder->out, &shape, &previous);
    return number;
}

static void put_seq(struct encoder *encoder, unsigned number, int64_t seq)
{
    int64_t *next_seq = &encoder->shapes.next_seq[encoder->shapes.series[number]];
    if (RS_UNLIKELY(seq != *next_seq)) {
        rs_wire_put_signed(encoder->out, rs_wrapping_sub(seq, *next_seq));
    }
    *next_seq = rs_wrapping_add(seq, seq != RS_UNKNOWN);
}

static char *write_time(char *to, int64_t ns, int64_t *predicted)
{
    to = rs_wire_write(to, rs_zigzag(rs_wrapping_sub(ns, *predicted)));
    *predicted = ns;
    return to;
}

static void put_times(struct encoder *encoder, const struct rs_op *op, unsigned parts, unsigned number)
{
    struct rs_shapes *shapes = &encoder->shapes;
    char *room = rs_out_reserve(encoder->out, TIMES_PER_ROW * RS_WIRE_MAX_NUMBER);
    if (room == NULL) {
        return;
    }
    char *to = room;
    if (parts & RS_HAS_ENQUEUE) {
        to = write_time(to, op->enqueue_ns, &encoder->enqueue_ns);
    }
    if (parts & RS_HAS_START) {
        to = write_time(to, op->start_ns, &encoder->busy_until_ns);
    }
    if (parts & RS_HAS_END) {
        to = write_time(to, rs_wrapping_sub(op->end_ns, encoder->busy_until_ns), &shapes->duration[number]);
        encoder->busy_until_ns = op->end_ns;
    }
    encoder->out->length += to - room;
}

static void cover(struct rs_block_head *head, int64_t ns)
{
    head->first_ns = RS_MIN(head->first_ns, ns);
    head->last_ns = RS_MAX(head->last_ns, ns);
}

/* Returns how many operations the block took. */
static size_t put_block(struct rs_out *out, struct rs_block_head head, struct rs_op_batch batch)
{
    struct encoder encoder;
    encoder.out = out;
    memset(encoder.lookup, 0, sizeof encoder.lookup);
    size_t begin = rs_block_begin(out);
    head.first_ns = batch.count > 0 ? rs_op_time(&batch.ops[0]) : RS_NO_TIME;
    head.last_ns = head.first_ns;
    rs_wire_put_signed(out, head.first_ns);
    rs_shapes_reset(&encoder.shapes);
    encoder.enqueue_ns = head.first_ns;
    encoder.busy_until_ns = head.first_ns;
    size_t most = RS_MIN(batch.count, RS_RSC_MAX_OPS);
    for (; head.count < most && out->length - begin < USUAL_PAYLOAD; head.count++) {
        const struct rs_op *op = &batch.ops[head.count];
        unsigned parts = parts_of(op);
        unsigned number = put_opening_and_shape(&encoder, op, parts);
        put_seq(&encoder, number, op->seq);
        put_times(&encoder, op, parts, number);
        if (parts & RS_HAS_DETAIL) {
            rs_rsc_put_detail(out, &batch.details[op->detail - 1], rs_op_time(op));
        }
        cover(&head, rs_op_time(op));
    }
    rs_block_end(out, begin, head);
    return head.count;
}

void rs_rsc_put_ops(struct rs_out *out, uint16_t stream, struct rs_op_batch batch)
{
    while (batch.count > 0) {
        size_t taken = put_block(out, (struct rs_block_head){.type = RS_BLOCK_OPS, .stream = stream}, batch);
        batch.ops += taken;
        batch.count -= taken;
    }
}

void rs_rsc_put_in_flight(struct rs_out *out, uint16_t stream, struct rs_op_batch batch)
{
    put_block(out, (struct rs_block_head){.type = RS_BLOCK_IN_FLIGHT, .stream = stream}, batch);
}
