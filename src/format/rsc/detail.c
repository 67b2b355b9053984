#include "format/rsc/detail.h"

/* A child starts with a bit for each member that differs from the previous child's. Its three small ones are one. */
#define DECLARE_BIT(member, key, unknown) BIT_##member,
enum {
    RS_CHILD_NUMBERS(DECLARE_BIT) BIT_nature
};

enum detail_part {
    HAS_TAG = 1,
    HAS_STACK = 2,
    HAS_STREAM = 4,
    PART_BITS = 3
};

#define MAX_CHILDREN (1 << 20)
#define MAX_CHANNEL UINT16_MAX

static uint64_t nature_of(const struct rs_child *child)
{
    return (child->kind * RS_DIRECTIONS + child->direction) * RS_WAITS + child->waits_on;
}

static struct rs_child first_reference(int64_t base_ns)
{
    struct rs_child reference = rs_blank_child(RS_CHILD_PEER);
    reference.start_ns = base_ns;
    reference.end_ns = base_ns;
    return reference;
}

static void put_child(struct rs_out *out, const struct rs_child *child, const struct rs_child *previous)
{
    unsigned changed = (unsigned)(nature_of(child) != nature_of(previous)) << BIT_nature;
#define NOTE_CHANGE(member, key, unknown) changed |= (unsigned)(child->member != previous->member) << BIT_##member;
    RS_CHILD_NUMBERS(NOTE_CHANGE)
    rs_wire_put(out, changed);
#define PUT_CHANGE(member, key, unknown)                                           \
    if (changed & 1U << BIT_##member) {                                            \
        rs_wire_put_signed(out, rs_wrapping_sub(child->member, previous->member)); \
    }
    RS_CHILD_NUMBERS(PUT_CHANGE)
    if (changed & 1U << BIT_nature) {
        rs_wire_put(out, nature_of(child));
    }
}

void rs_rsc_put_detail(struct rs_out *out, const struct rs_detail *detail, int64_t base_ns)
{
    size_t count = RS_MIN(detail->child_count, MAX_CHILDREN);
    unsigned parts = (detail->user_tag != 0 ? HAS_TAG : 0) | (detail->stack != NULL ? HAS_STACK : 0) |
                     (detail->stream != NULL ? HAS_STREAM : 0);
    rs_wire_put(out, count << PART_BITS | parts);
    if (parts & HAS_TAG) {
        rs_wire_put(out, detail->user_tag);
    }
    if (parts & HAS_STACK) {
        rs_wire_put_text(out, detail->stack);
    }
    if (parts & HAS_STREAM) {
        rs_wire_put_text(out, detail->stream);
    }
    struct rs_child reference = first_reference(base_ns);
    for (size_t i = 0; i < count; i++) {
        put_child(out, &detail->children[i], i == 0 ? &reference : &detail->children[i - 1]);
    }
}

static void check_child(struct rs_wire *wire, const struct rs_child *child)
{
    wire->broken |= !rs_time_is_sane(child->start_ns) || !rs_time_is_sane(child->end_ns);
    rs_wire_check(wire, child->bytes, RS_UNKNOWN, RS_MAX_BYTES);
    rs_wire_check(wire, child->peer, RS_UNKNOWN, RS_MAX_RANKS - 1);
    rs_wire_check(wire, child->channel, RS_UNKNOWN, MAX_CHANNEL);
    rs_wire_check(wire, child->index, RS_UNKNOWN, INT64_MAX);
    rs_wire_check(wire, child->gpu_wait_ns, RS_UNKNOWN, RS_MAX_TIME);
    rs_wire_check(wire, child->peer_wait_ns, RS_UNKNOWN, RS_MAX_TIME);
    rs_wire_check(wire, child->wire_ns, RS_UNKNOWN, RS_MAX_TIME);
}

/* Turns the previous child into the next. */
static void get_child(struct rs_wire *wire, struct rs_child *child)
{
    uint64_t changed = rs_wire_get(wire);
#define GET_CHANGE(member, key, unknown)                                                                     \
    if (changed & 1U << BIT_##member) {                                                                      \
        child->member = (__typeof__(child->member))rs_wrapping_add(child->member, rs_wire_get_signed(wire)); \
    }
    RS_CHILD_NUMBERS(GET_CHANGE)
    if (changed & 1U << BIT_nature) {
        int64_t nature =
            rs_wire_check(wire, (int64_t)rs_wire_get(wire), 0, RS_CHILD_KINDS * RS_DIRECTIONS * RS_WAITS - 1);
        child->waits_on = nature % RS_WAITS;
        child->direction = nature / RS_WAITS % RS_DIRECTIONS;
        child->kind = nature / RS_WAITS / RS_DIRECTIONS;
    }
    check_child(wire, child);
}

struct rs_detail rs_rsc_get_detail(struct rs_wire *wire, int64_t base_ns, rs_children *room)
{
    uint64_t parts = rs_wire_get(wire);
    size_t count = rs_wire_check(wire, (int64_t)(parts >> PART_BITS), 0, MAX_CHILDREN);
    struct rs_detail detail = {0};
    detail.user_tag = parts & HAS_TAG ? rs_wire_get(wire) : 0;
    detail.stack = parts & HAS_STACK ? rs_wire_get_text(wire) : NULL;
    detail.stream = parts & HAS_STREAM ? rs_wire_get_text(wire) : NULL;
    struct rs_child child = first_reference(base_ns);
    for (room->count = 0; room->count < count && !wire->broken;) {
        get_child(wire, &child);
        RS_VEC_PUSH(room, child);
    }
    detail.children = room->items;
    detail.child_count = room->count;
    return detail;
}
