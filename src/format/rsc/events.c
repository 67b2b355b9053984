#include "format/rsc/events.h"

static void end_description(struct rs_out *out, size_t begin, uint16_t stream, enum rs_block_type type)
{
    rs_block_end(out, begin,
                 (struct rs_block_head){.type = type, .stream = stream, .first_ns = RS_NO_TIME, .last_ns = RS_NO_TIME});
    size_t length = out->length - begin;
    if (rs_out_reserve(out, length) != NULL) {
        rs_put_bytes(out, out->data + begin, length);
    }
}

/* A later version may append to any of these payloads, so the decoders ignore what is left over. */
void rs_rsc_put_identity(struct rs_out *out, uint16_t stream, const struct rs_identity *who)
{
    size_t begin = rs_block_begin(out);
#define PUT_NUMBER(member, key, unknown) rs_wire_put_signed(out, who->member);
#define PUT_TEXT(member, key) rs_wire_put_text(out, who->member);
    RS_IDENTITY_NUMBERS(PUT_NUMBER)
    RS_IDENTITY_TEXTS(PUT_TEXT)
    rs_wire_put_signed(out, who->rank_source);
    end_description(out, begin, stream, RS_BLOCK_IDENTITY);
}

bool rs_rsc_get_identity(struct rs_wire *wire, struct rs_identity *who)
{
    int64_t number = 0;
#define GET_NUMBER(member, key, unknown)           \
    number = rs_wire_get_signed(wire);             \
    who->member = (__typeof__(who->member))number; \
    wire->broken |= who->member != number;
#define GET_TEXT(member, key) who->member = rs_wire_get_text(wire);
    RS_IDENTITY_NUMBERS(GET_NUMBER)
    RS_IDENTITY_TEXTS(GET_TEXT)
    who->rank_source = rs_wire_check(wire, rs_wire_get_signed(wire), 0, RS_RANK_SOURCES - 1);
    rs_wire_check(wire, who->rank, RS_UNKNOWN, RS_MAX_RANKS - 1);
    rs_wire_check(wire, who->world_size, RS_UNKNOWN, RS_MAX_RANKS);
    return !wire->broken && rs_time_is_sane(who->began_ns);
}

void rs_rsc_put_membership(struct rs_out *out, uint16_t stream, uint32_t number, const struct rs_membership *comm)
{
    size_t begin = rs_block_begin(out);
    rs_wire_put(out, number);
    rs_wire_put_text(out, comm->id);
    rs_wire_put_text(out, comm->name);
    rs_wire_put_signed(out, comm->rank);
    rs_wire_put_signed(out, comm->size);
    end_description(out, begin, stream, RS_BLOCK_MEMBERSHIP);
}

bool rs_rsc_get_membership(struct rs_wire *wire, uint32_t *number, struct rs_membership *comm)
{
    *number = (uint32_t)rs_wire_get(wire);
    comm->id = rs_wire_get_text(wire);
    comm->name = rs_wire_get_text(wire);
    comm->rank = rs_wire_check(wire, rs_wire_get_signed(wire), RS_UNKNOWN, RS_MAX_RANKS - 1);
    comm->size = rs_wire_check(wire, rs_wire_get_signed(wire), RS_UNKNOWN, RS_MAX_RANKS);
    return !wire->broken;
}

void rs_rsc_put_segment(struct rs_out *out, int32_t segment)
{
    size_t begin = rs_block_begin(out);
    rs_wire_put_signed(out, segment);
    end_description(out, begin, 0, RS_BLOCK_SEGMENT);
}

bool rs_rsc_get_segment(struct rs_wire *wire, int32_t *segment)
{
    *segment = rs_wire_check(wire, rs_wire_get_signed(wire), 0, INT32_MAX);
    return !wire->broken;
}

void rs_rsc_put_finished(struct rs_out *out, uint16_t stream, uint32_t number, int64_t seq)
{
    size_t begin = rs_block_begin(out);
    rs_wire_put(out, number);
    rs_wire_put_signed(out, seq);
    end_description(out, begin, stream, RS_BLOCK_FINISHED);
}

bool rs_rsc_get_finished(struct rs_wire *wire, uint32_t *number, int64_t *seq)
{
    *number = (uint32_t)rs_wire_get(wire);
    *seq = rs_wire_check(wire, rs_wire_get_signed(wire), 0, INT64_MAX);
    return !wire->broken;
}

void rs_rsc_put_roster(struct rs_out *out, const char *comm_id, const int32_t *ranks, size_t count)
{
    size_t begin = rs_block_begin(out);
    rs_wire_put_text(out, comm_id);
    rs_wire_put_signed(out, (int64_t)count);
    for (size_t i = 0; i < count; i++) {
        rs_wire_put_signed(out, ranks[i]);
    }
    end_description(out, begin, 0, RS_BLOCK_ROSTER);
}

bool rs_rsc_get_roster(struct rs_wire *wire, const char **comm_id, rs_roster_ranks *ranks)
{
    *comm_id = rs_wire_get_text(wire);
    int64_t count = rs_wire_check(wire, rs_wire_get_signed(wire), 0, RS_MAX_RANKS);
    for (int64_t i = 0; i < count && !wire->broken; i++) {
        RS_VEC_PUSH(ranks, (int32_t)rs_wire_check(wire, rs_wire_get_signed(wire), RS_UNKNOWN, RS_MAX_RANKS - 1));
    }
    return !wire->broken && *comm_id != NULL;
}

void rs_rsc_put_remark(struct rs_out *out, enum rs_block_type type, const char *text)
{
    size_t begin = rs_block_begin(out);
    rs_wire_put_text(out, text);
    end_description(out, begin, 0, type);
}

void rs_rsc_put_gap(struct rs_out *out, uint16_t stream, const struct rs_gap *gap)
{
    size_t begin = rs_block_begin(out);
    rs_wire_put_signed(out, gap->count);
    rs_wire_put(out, gap->cause);
    rs_block_end(out, begin,
                 (struct rs_block_head){
                     .type = RS_BLOCK_GAP, .stream = stream, .first_ns = gap->from_ns, .last_ns = gap->to_ns});
}

bool rs_rsc_get_gap(struct rs_wire *wire, const struct rs_block_head *head, struct rs_gap *gap)
{
    gap->from_ns = head->first_ns;
    gap->to_ns = head->last_ns;
    gap->count = rs_wire_check(wire, rs_wire_get_signed(wire), RS_UNKNOWN, INT64_MAX);
    uint64_t cause = rs_wire_get(wire);
    gap->cause = cause < RS_GAP_CAUSES ? cause : RS_GAP_UNSTATED;
    return !wire->broken;
}

void rs_rsc_put_moment(struct rs_out *out, uint16_t stream, enum rs_block_type type, int64_t ns)
{
    size_t begin = rs_block_begin(out);
    rs_block_end(out, begin, (struct rs_block_head){.type = type, .stream = stream, .first_ns = ns, .last_ns = ns});
}
