/* The records as NDJSON while the job runs: to a socket, to a file, or to both. */
#pragma once

#include "plugin/output/queue.h"
#include "plugin/output/socket.h"
#include "plugin/output/stream.h"

/* Lines waiting for one destination, and what it has missed of each rank. */
struct rs_line_sink {
    struct rs_out *lines; /* NULL if there is no such destination */
    struct rs_gap missed[RS_RSC_MAX_STREAMS];
};

enum {
    RS_SINK_SOCKET,
    RS_SINK_FILE,
    RS_SINKS
};

struct rs_live {
    bool is_wanted;
    struct rs_out line;
    struct rs_line_sink sinks[RS_SINKS];
    struct rs_socket socket;
    struct rs_queue file_queue;
    struct rs_out file_lines;
    struct rs_descriptor file; /* the file thread's own */
    int64_t file_flushed_ns;
    int64_t heartbeat_ns;
    uint8_t epoch; /* changes when a new listener has to be told again what is stuck */
    bool exit_is_sent[RS_RSC_MAX_STREAMS];
};

bool rs_live_start(struct rs_live *live, struct rs_error *error);
void rs_live_introduce(struct rs_live *live, struct rs_stream *stream);
void rs_live_add_membership(struct rs_live *live, struct rs_stream *stream, const struct rs_membership *comm);
void rs_live_add_record(struct rs_live *live, struct rs_stream *stream, const struct rs_kind *kind, const void *record);
void rs_live_add_op(struct rs_live *live, struct rs_stream *stream, const struct rs_op_record *record);
/* An operation that has not finished. It will be sent again when it does, so missing this is no loss. */
void rs_live_announce(struct rs_live *live, struct rs_stream *stream, const struct rs_op_record *record);
void rs_live_add_gap(struct rs_live *live, struct rs_stream *stream, const struct rs_gap *gap);
void rs_live_end_round(struct rs_live *live, struct rs_stream *const *streams, int stream_count, int64_t now_ns,
                       bool is_flush, bool is_exit);
int64_t rs_live_next_round(const struct rs_live *live, int64_t last_round_ns, bool has_comms);
/* Any thread may call this one. */
void rs_live_drain(struct rs_live *live, int64_t deadline_ns);
