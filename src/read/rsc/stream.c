#include "read/rsc/stream.h"

#include "base/hash.h"
#include "base/intern.h"
#include "format/rsc/events.h"
#include "format/rsc/ops.h"
#include "format/rsc/rows.h"

struct destination {
    const struct rs_rsc_stream *stream;
    struct rs_rank *rank;
};

static uint32_t resolve_comm(void *context, uint32_t number)
{
    static const struct rs_membership undescribed = {.rank = RS_UNKNOWN, .size = RS_UNKNOWN};
    const struct destination *to = context;
    const int64_t *place = rs_map_find(&to->stream->comms, (struct rs_key){.low = number});
    if (place != NULL && to->rank == to->stream->rank) {
        return (uint32_t)*place;
    }
    return rs_rank_join(to->rank, place == NULL ? &undescribed : &to->stream->rank->comms.items[*place].membership);
}

static uint32_t resolve_detail(void *context, const struct rs_detail *detail)
{
    return rs_rank_add_detail(((struct destination *)context)->rank, detail);
}

bool rs_rsc_stream_decode(const struct rs_rsc_stream *stream, const struct rs_block_head *head, const char *payload,
                          struct rs_rank *into)
{
    struct rs_op_resolver resolver = {resolve_comm, resolve_detail, &(struct destination){stream, into}};
    RS_VEC_RESERVE(&into->ops, head->count);
    if (!rs_rsc_get_ops(head, payload, &resolver, &into->ops.items[into->ops.count])) {
        return false;
    }
    into->ops.count += head->count;
    return true;
}

bool rs_rsc_stream_knows_comms(const struct rs_rsc_stream *stream, const struct rs_block_head *head,
                               const char *payload)
{
    struct rs_rank *decoded = rs_rank_new();
    rs_rsc_stream_decode(stream, head, payload, decoded);
    bool knows_all = true;
    RS_VEC_FOR (joined, &decoded->comms) {
        knows_all &= joined->membership.id != NULL;
    }
    rs_rank_free(decoded);
    return knows_all;
}

static struct rs_key key_of(const struct rs_rank *rank, const struct rs_op *op)
{
    uint64_t series = rs_hash_mix((uintptr_t)rs_op_membership(rank, op)->id, (uint64_t)op->peer << 8 | op->kind);
    return (struct rs_key){series, (uint64_t)op->seq};
}

void rs_rsc_stream_doubt_in_flight(struct rs_rsc_stream *stream, const struct rs_block_head *head, const char *payload)
{
    if (!stream->in_flight_is_doubtful || stream->in_flight_head.count == 0) {
        return;
    }
    struct rs_rank *decoded = rs_rank_new();
    rs_rsc_stream_decode(stream, head, payload, decoded);
    RS_VEC_FOR (op, &decoded->ops) {
        rs_map_put(&stream->finished, key_of(decoded, op), 0);
    }
    rs_rank_free(decoded);
}

static void keep_in_flight(struct rs_rsc_stream *stream, const struct rs_block_head *head, const char *payload)
{
    stream->in_flight_head = *head;
    stream->in_flight.length = 0;
    rs_put_bytes(&stream->in_flight, payload, head->length);
    stream->in_flight_is_doubtful = false;
    rs_map_free(&stream->finished);
}

bool rs_rsc_stream_get_identity(const struct rs_block_head *head, const char *payload, struct rs_identity *identity)
{
    struct rs_identity who;
    if (!rs_rsc_get_identity(&(struct rs_wire){payload, payload + head->length}, &who)) {
        return false;
    }
#define INTERN(member, key) who.member = rs_intern(who.member);
    RS_IDENTITY_TEXTS(INTERN)
    *identity = who;
    return true;
}

static bool apply_membership(struct rs_rsc_stream *stream, struct rs_wire *wire)
{
    uint32_t number = 0;
    struct rs_membership membership;
    if (!rs_rsc_get_membership(wire, &number, &membership)) {
        return false;
    }
    uint32_t place = rs_rank_join(stream->rank, &membership);
    *rs_map_put(&stream->comms, (struct rs_key){.low = number}, 0) = place;
    return true;
}

static bool apply_finished(struct rs_rsc_stream *stream, struct rs_wire *wire)
{
    uint32_t number = 0;
    int64_t seq = 0;
    if (!rs_rsc_get_finished(wire, &number, &seq)) {
        return false;
    }
    const int64_t *place = rs_map_find(&stream->comms, (struct rs_key){.low = number});
    if (place != NULL) {
        stream->rank->comms.items[*place].finished_seq = seq;
    }
    return true;
}

static void add_record(void *context, const struct rs_kind *kind, const void *record)
{
    struct rs_rank *rank = context;
    rs_records_add(&rank->records, kind, record);
    if (kind->id == RS_KIND_gap) {
        rs_rank_join_gaps(rank, rank->gaps.count - 1);
    }
}

static bool apply_coded_samples(struct rs_rsc_stream *stream, const struct rs_block_head *head, const char *payload)
{
    struct rs_sample samples[RS_MAX_CODED_SAMPLES];
    bool is_valid = rs_rsc_get_coded_samples(&stream->frames, head, payload, samples);
    for (size_t i = 0; is_valid && i < head->count; i++) {
        RS_VEC_PUSH(&stream->rank->samples, samples[i]);
    }
    return is_valid;
}

static void apply_heartbeat(struct rs_rank *rank, int64_t ns)
{
    rank->alive_ns = ns;
    /* A process may destroy its last communicator and later make another. */
    if (ns > rank->exit_ns) {
        rank->exit_ns = RS_NO_TIME;
    }
}

bool rs_rsc_stream_apply(struct rs_rsc_stream *stream, const struct rs_block_head *head, const char *payload)
{
    struct rs_wire wire = {payload, payload + head->length};
    switch (head->type) {
    case RS_BLOCK_IDENTITY:
        return rs_rsc_stream_get_identity(head, payload, &stream->rank->who);
    case RS_BLOCK_MEMBERSHIP:
        return apply_membership(stream, &wire);
    case RS_BLOCK_FINISHED:
        return apply_finished(stream, &wire);
    case RS_BLOCK_CODED_SAMPLES:
        return apply_coded_samples(stream, head, payload);
    case RS_BLOCK_IN_FLIGHT:
        keep_in_flight(stream, head, payload);
        break;
    case RS_BLOCK_ALIVE:
        apply_heartbeat(stream->rank, head->last_ns);
        break;
    case RS_BLOCK_EXIT:
        stream->rank->exit_ns = head->last_ns;
        break;
    default:
        return rs_kind_of_block(head->type) == NULL || rs_rsc_get_records(head, payload, add_record, stream->rank);
    }
    return true;
}

void rs_rsc_stream_add_in_flight(const struct rs_rsc_stream *stream, struct rs_rank *into)
{
    size_t kept = into->ops.count;
    if (stream->in_flight_head.count == 0 || stream->in_flight.error != 0 ||
        !rs_rsc_stream_decode(stream, &stream->in_flight_head, stream->in_flight.data, into)) {
        return;
    }
    for (size_t i = kept; i < into->ops.count; i++) {
        if (rs_map_find(&stream->finished, key_of(into, &into->ops.items[i])) == NULL) {
            into->ops.items[kept++] = into->ops.items[i];
        }
    }
    into->ops.count = kept;
}

void rs_rsc_stream_free(struct rs_rsc_stream *stream)
{
    rs_map_free(&stream->comms);
    rs_frame_table_free(&stream->frames);
    rs_map_free(&stream->finished);
    rs_out_free(&stream->in_flight);
}
