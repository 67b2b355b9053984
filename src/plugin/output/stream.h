/* What one of the process's ranks has yet to write. Only the collector touches it. */
#pragma once

#include "format/fields.h"
#include "format/rsc/ops.h"

/* Operations waiting to become a block. The lists grow as needed, and are reused. */
struct rs_batch {
    struct rs_out ops;
    struct rs_out details; /* until the batch is sealed, `children` holds nothing */
    struct rs_out children;
};

/* A communicator as the trace knows it. */
struct rs_described_comm {
    uint32_t number;
    struct rs_membership membership;
    bool is_written;
    struct rs_described_comm *next;
};

struct rs_stream {
    uint16_t number;
    struct rs_identity who;
    bool identity_is_written;
    bool identity_is_sent; /* to the live stream */
    bool exit_is_written;
    struct rs_described_comm *comms;
    int holds;             /* by the program, which may take part in the job with no communicator */
    struct rs_out lasting; /* blocks of the records that have no end yet, for a new segment to repeat */
    struct rs_batch finished;
    struct rs_batch in_flight;
    struct rs_out written_in_flight; /* the block that the trace has */
    struct rs_gap lost[RS_GAP_CAUSES];
    int64_t heartbeat_ns;
};

void rs_stream_begin(struct rs_stream *stream, uint16_t number, const struct rs_identity *who);
void rs_stream_identify(struct rs_stream *stream, const struct rs_identity *who);
void rs_stream_number(struct rs_stream *stream, int32_t rank, int32_t world_size, enum rs_rank_source source);
void rs_stream_lose(struct rs_stream *stream, enum rs_gap_cause cause, int64_t from_ns, int64_t to_ns, int64_t count);
/* Hands over the gap of this cause, if there is one. */
bool rs_stream_take_gap(struct rs_stream *stream, enum rs_gap_cause cause, struct rs_gap *gap);
void rs_stream_add_in_flight(struct rs_stream *stream, const struct rs_op_record *record);
void rs_stream_add_lasting(struct rs_stream *stream, const struct rs_kind *kind, const void *record);

static inline bool rs_stream_is_open(const struct rs_stream *stream)
{
    return stream->comms != NULL || stream->holds > 0;
}

/* False if there was no memory for it. */
bool rs_batch_add(struct rs_batch *batch, const struct rs_op_record *record);
/* Holds until the batch next changes. */
struct rs_op_batch rs_batch_seal(struct rs_batch *batch);
void rs_batch_clear(struct rs_batch *batch);

/* Operations and children together, which is roughly what its block's size goes by. */
static inline size_t rs_batch_weight(const struct rs_batch *batch)
{
    return batch->ops.length / sizeof(struct rs_op) + batch->children.length / sizeof(struct rs_child);
}
