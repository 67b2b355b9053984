#include "base/hash.h"
#include "format/rsc/detail.h"
#include "format/rsc/ops.h"
#include "format/rsc/shape.h"

/* A block ends after the operation that takes it past this, which bounds what one damaged byte costs. */
#define USUAL_PAYLOAD ((size_t)(256 * RS_KIB))
/* The opening, the sequence number and three times. */
#define NUMBERS_PER_ROW 5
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
    uint32_t names = op->kind | op->dtype << 8 | op->algo << 16 | (uint32_t)op->proto << 24;
    uint16_t outcome = (uint16_t)(op->state | op->timing << 8);
    uint32_t traits = op->channels | (uint32_t)op->flags << 16;
    return (struct shape_key){{
        (uint64_t)op->bytes,
        op->comm | (uint64_t)(uint32_t)op->peer << 32,
        names | (uint64_t)outcome << 32,
        traits | parts << 32,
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

static bool is_same_key(const struct shape_key *a, const struct shape_key *b)
{
    return a->words[0] == b->words[0] && a->words[1] == b->words[1] && a->words[2] == b->words[2] &&
           a->words[3] == b->words[3];
}

static uint8_t *find_shape(struct encoder *encoder, const struct shape_key *key)
{
    size_t at = rs_hash_mix(key->words[0] ^ key->words[2] << 16, key->words[1] ^ key->words[3] << 8);
    for (;; at++) {
        uint8_t *slot = &encoder->lookup[at % LOOKUP_SLOTS];
        if (*slot == 0 || is_same_key(&encoder->keys[*slot - 1], key)) {
            return slot;
        }
    }
}

/* A row opens with its shape's number, doubled, plus one if its sequence number is not the next of its series. */
static uint64_t opening_of(const struct rs_shapes *shapes, unsigned number, int64_t seq)
{
    return number * 2 + (seq != shapes->next_seq[shapes->series[number]]);
}

/* Writes the opening as well, which comes before the shape. */
static RS_OUT_OF_LINE unsigned define_shape(struct encoder *encoder, const struct rs_op *op, unsigned parts,
                                            uint8_t *slot)
{
    struct rs_op previous = encoder->shapes.last_defined;
    struct rs_op shape = *op;
    shape.detail = parts;
    unsigned number = rs_shapes_define(&encoder->shapes, &shape);
    encoder->keys[number] = key_of(op, parts);
    *slot = (uint8_t)(number < encoder->shapes.count ? number + 1 : 0);
    rs_wire_put(encoder->out, opening_of(&encoder->shapes, number, op->seq));
    put_shape(encoder->out, &shape, &previous);
    return number;
}

static char *write_change(char *to, int64_t value, int64_t *predicted)
{
    to = rs_wire_write(to, rs_zigzag(rs_wrapping_sub(value, *predicted)));
    *predicted = value;
    return to;
}

static char *write_seq(char *to, struct rs_shapes *shapes, unsigned number, int64_t seq)
{
    int64_t *next_seq = &shapes->next_seq[shapes->series[number]];
    if (RS_UNLIKELY(seq != *next_seq)) {
        to = write_change(to, seq, next_seq);
    }
    *next_seq = rs_wrapping_add(seq, seq != RS_UNKNOWN);
    return to;
}

static char *write_times(char *to, struct encoder *encoder, const struct rs_op *op, unsigned parts, unsigned number)
{
    if (parts & RS_HAS_ENQUEUE) {
        to = write_change(to, op->enqueue_ns, &encoder->enqueue_ns);
    }
    if (parts & RS_HAS_START) {
        to = write_change(to, op->start_ns, &encoder->busy_until_ns);
    }
    if (parts & RS_HAS_END) {
        to = write_change(to, rs_wrapping_sub(op->end_ns, encoder->busy_until_ns), &encoder->shapes.duration[number]);
        encoder->busy_until_ns = op->end_ns;
    }
    return to;
}

static RS_INLINE void put_row(struct encoder *encoder, const struct rs_op *op, unsigned parts)
{
    struct shape_key key = key_of(op, parts);
    uint8_t *slot = find_shape(encoder, &key);
    bool is_known = *slot != 0;
    unsigned number = RS_LIKELY(is_known) ? *slot - 1U : define_shape(encoder, op, parts, slot);
    char *room = rs_out_reserve(encoder->out, NUMBERS_PER_ROW * RS_WIRE_MAX_NUMBER);
    if (RS_UNLIKELY(room == NULL)) {
        return;
    }
    char *to = RS_LIKELY(is_known) ? rs_wire_write(room, opening_of(&encoder->shapes, number, op->seq)) : room;
    to = write_seq(to, &encoder->shapes, number, op->seq);
    encoder->out->length += write_times(to, encoder, op, parts, number) - room;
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
        if (RS_LIKELY(parts == RS_USUAL_PARTS)) {
            put_row(&encoder, op, RS_USUAL_PARTS);
        } else {
            put_row(&encoder, op, parts);
        }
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
