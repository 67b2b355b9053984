#include "plugin/output/stream.h"

#include "format/rsc/rows.h"

void rs_stream_begin(struct rs_stream *stream, uint16_t number, const struct rs_identity *who)
{
    *stream = (struct rs_stream){.number = number, .who = *who};
    for (int cause = 0; cause < RS_GAP_CAUSES; cause++) {
        stream->lost[cause] = RS_EMPTY_GAP(cause);
    }
}

void rs_stream_identify(struct rs_stream *stream, const struct rs_identity *who)
{
    stream->who = *who;
    stream->identity_is_written = false;
    stream->identity_is_sent = false;
}

void rs_stream_number(struct rs_stream *stream, int32_t rank, int32_t world_size, enum rs_rank_source source)
{
    struct rs_identity who = stream->who;
    if (who.rank != rank || who.world_size != world_size || who.rank_source != source) {
        who.rank = rank;
        who.world_size = world_size;
        who.rank_source = source;
        rs_stream_identify(stream, &who);
    }
}

void rs_stream_lose(struct rs_stream *stream, enum rs_gap_cause cause, int64_t from_ns, int64_t to_ns, int64_t count)
{
    rs_gap_widen(&stream->lost[cause], from_ns, to_ns, count);
}

bool rs_stream_take_gap(struct rs_stream *stream, enum rs_gap_cause cause, struct rs_gap *gap)
{
    *gap = stream->lost[cause];
    stream->lost[cause] = RS_EMPTY_GAP(cause);
    return gap->from_ns != RS_NO_TIME;
}

void rs_stream_add_in_flight(struct rs_stream *stream, const struct rs_op_record *record)
{
    if (stream->in_flight.ops.length < RS_RSC_MAX_OPS * sizeof(struct rs_op)) {
        rs_batch_add(&stream->in_flight, record);
    }
}

void rs_stream_add_lasting(struct rs_stream *stream, const struct rs_kind *kind, const void *record)
{
    rs_rsc_put_records(&stream->lasting, stream->number, kind, record, 1);
}

static uint32_t add_detail(struct rs_batch *batch, const struct rs_detail *detail)
{
    size_t bytes = detail->child_count * sizeof *detail->children;
    if (rs_out_reserve(&batch->details, sizeof *detail) == NULL || rs_out_reserve(&batch->children, bytes) == NULL) {
        return 0;
    }
    rs_put_bytes(&batch->children, detail->children, bytes);
    rs_put_bytes(&batch->details, detail, sizeof *detail);
    return (uint32_t)(batch->details.length / sizeof *detail);
}

bool rs_batch_add(struct rs_batch *batch, const struct rs_op_record *record)
{
    struct rs_op *op = (struct rs_op *)rs_out_reserve(&batch->ops, sizeof *op);
    if (op == NULL) {
        return false;
    }
    *op = *record->op;
    op->detail = record->detail != NULL ? add_detail(batch, record->detail) : 0;
    batch->ops.length += sizeof *op;
    return true;
}

struct rs_op_batch rs_batch_seal(struct rs_batch *batch)
{
    struct rs_detail *details = (struct rs_detail *)batch->details.data;
    const struct rs_child *children = (const struct rs_child *)batch->children.data;
    for (size_t i = 0; i < batch->details.length / sizeof *details; i++) {
        details[i].children = children;
        children += details[i].child_count;
    }
    return (struct rs_op_batch){(const struct rs_op *)batch->ops.data, batch->ops.length / sizeof(struct rs_op),
                                details};
}

void rs_batch_clear(struct rs_batch *batch)
{
    struct rs_out *lists[] = {&batch->ops, &batch->details, &batch->children};
    for (size_t i = 0; i < RS_COUNT_OF(lists); i++) {
        lists[i]->length = 0;
        lists[i]->error = 0;
    }
}
