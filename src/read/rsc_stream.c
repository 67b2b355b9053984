#include "read/rsc_stream.h"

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
    if (place != NULL && to->rank == to->stream->taker) {
        return (uint32_t)*place;
    }
    return rs_rank_join(to->rank, place == NULL ? &undescribed : &to->stream->taker->comms.items[*place].membership);
}

static uint32_t resolve_detail(void *context, const struct rs_detail *detail)
{
    return rs_rank_add_detail(((struct destination *)context)->rank, detail);
}

static bool append_ops(struct destination to, const struct rs_block_head *head, const char *payload)
{
    struct rs_op_resolver resolver = {resolve_comm, resolve_detail, &to};
    RS_VEC_RESERVE(&to.rank->ops, head->count);
    if (!rs_rsc_get_ops(head, payload, &resolver, &to.rank->ops.items[to.rank->ops.count])) {
        return false;
    }
    to.rank->ops.count += head->count;
    return true;
}

static struct rs_key key_of(const struct rs_rank *rank, const struct rs_op *op)
{
    uint64_t series = rs_hash_mix((uintptr_t)rs_op_membership(rank, op)->id, (uint64_t)op->peer << 8 | op->kind);
    return (struct rs_key){series, (uint64_t)op->seq};
}

static bool apply_ops(struct rs_rsc_stream *stream, const struct rs_block_head *head, const char *payload)
{
    struct rs_rank *rank = stream->taker;
    size_t first = rank->ops.count;
    if (!append_ops((struct destination){stream, rank}, head, payload)) {
        return false;
    }
    if (stream->in_flight_is_doubtful && stream->in_flight_head.count > 0) {
        for (size_t i = first; i < rank->ops.count; i++) {
            rs_map_put(&stream->finished, key_of(rank, &rank->ops.items[i]), 0);
        }
    }
    return true;
}

static void keep_in_flight(struct rs_rsc_stream *stream, const struct rs_block_head *head, const char *payload)
{
    stream->in_flight_head = *head;
    stream->in_flight.length = 0;
    rs_put_bytes(&stream->in_flight, payload, head->length);
    stream->in_flight_is_doubtful = false;
    rs_map_free(&stream->finished);
}

static bool apply_identity(struct rs_rank *rank, struct rs_wire *wire)
{
    struct rs_identity who;
    if (!rs_rsc_get_identity(wire, &who)) {
        return false;
    }
#define INTERN(member, key) who.member = rs_intern(who.member);
    RS_IDENTITY_TEXTS(INTERN)
    rank->who = who;
    return true;
}

static bool apply_membership(struct rs_rsc_stream *stream, struct rs_wire *wire)
{
    uint32_t number = 0;
    struct rs_membership membership;
    if (!rs_rsc_get_membership(wire, &number, &membership)) {
        return false;
    }
    uint32_t place = rs_rank_join(stream->taker, &membership);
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
        stream->taker->comms.items[*place].finished_seq = seq;
    }
    return true;
}

/* A gap that lasts is written in pieces, so that it is on disk however the job ends. */
static bool extend_last_gap(struct rs_rank *rank, const struct rs_gap *gap)
{
    struct rs_gap *last = rank->gaps.count > 0 ? RS_VEC_LAST(&rank->gaps) : NULL;
    int64_t total = 0;
    if (last == NULL || last->cause != gap->cause || last->to_ns != gap->from_ns ||
        (last->count < 0) != (gap->count < 0) || __builtin_add_overflow(last->count, gap->count, &total)) {
        return false;
    }
    last->to_ns = gap->to_ns;
    last->count = RS_MAX(total, RS_UNKNOWN);
    return true;
}

static void add_record(void *context, const struct rs_kind *kind, const void *record)
{
    struct rs_rank *rank = context;
    if (kind->id != RS_KIND_gap || !extend_last_gap(rank, record)) {
        rs_records_add(&rank->records, kind, record);
    }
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
        return apply_identity(stream->rank, &wire);
    case RS_BLOCK_MEMBERSHIP:
        return apply_membership(stream, &wire);
    case RS_BLOCK_FINISHED:
        return apply_finished(stream, &wire);
    case RS_BLOCK_OPS:
        return apply_ops(stream, head, payload);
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
        !append_ops((struct destination){stream, into}, &stream->in_flight_head, stream->in_flight.data)) {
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
    rs_rank_free(stream->rank);
    rs_map_free(&stream->comms);
    rs_map_free(&stream->finished);
    rs_out_free(&stream->in_flight);
}
