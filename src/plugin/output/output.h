/* Gathers the collector's records and hands them on: as blocks to the trace, and as lines to the live outputs. */
#pragma once

#include "plugin/output/live.h"
#include "plugin/output/segments.h"
#include "plugin/output/stream.h"

struct rs_output {
    struct rs_stream *streams[RS_RSC_MAX_STREAMS];
    int stream_count;
    struct rs_queue queue;
    struct rs_segments segments;
    struct rs_live live;
    bool has_room; /* in the queue, as of this round */
    size_t batch_limit;
    struct rs_out blocks;   /* of finished operations, since the last commit */
    struct rs_out records;  /* of the other kinds */
    struct rs_out departed; /* descriptions of communicators that have ended since then */
    int64_t committed_ns;
    int64_t active_ns;
};

struct rs_round_end {
    int64_t now_ns;
    bool saw_new_ops;
    bool is_flush;
    bool is_exit;
};

bool rs_output_start(struct rs_output *output, struct rs_error *error);
/* Keeps a stream open, with or without communicators, until its `holds` is lowered again. */
void rs_output_hold(struct rs_output *output, struct rs_stream *stream);
void rs_output_join(struct rs_output *output, struct rs_stream *stream, struct rs_described_comm *comm);
/* After a communicator has learnt its name. */
void rs_output_describe(struct rs_output *output, struct rs_stream *stream, struct rs_described_comm *comm);
void rs_output_leave(struct rs_output *output, struct rs_stream *stream, struct rs_described_comm *comm);

void rs_output_begin_round(struct rs_output *output);
void rs_output_add(struct rs_output *output, struct rs_stream *stream, const struct rs_op_record *record);
/* An array of records. `stream` is NULL in a process that is no rank. */
void rs_output_add_records(struct rs_output *output, struct rs_stream *stream, const struct rs_kind *kind,
                           const char *records, size_t count);
void rs_output_end_round(struct rs_output *output, const struct rs_round_end *end);
/* When the collector should next run; INT64_MAX for not until it is woken. */
int64_t rs_output_next_round(const struct rs_output *output, int64_t last_round_ns, bool has_comms);

/* Any thread may call this one. */
void rs_output_drain(struct rs_output *output, int64_t deadline_ns);
