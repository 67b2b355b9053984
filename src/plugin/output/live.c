#include "plugin/output/live.h"

#include "format/ndjson.h"
#include "plugin/host/log.h"
#include "plugin/host/process.h"
#include "plugin/providers/function_probes.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define MAX_WAITING_BYTES ((size_t)(4 * RS_MIB))
/* A file is handed to its thread at this size, however long the interval. */
#define FILE_CHUNK_BYTES ((size_t)(512 * RS_KIB))
#define ROUND_EVERY_NS (20 * RS_MS)
#define ROUND_WHILE_SENDING_NS RS_MS
#define HEARTBEAT_NS (500 * RS_MS)

static void expand_path(const char *pattern, struct rs_out *path)
{
    for (; *pattern != '\0'; pattern++) {
        if (pattern[0] == '%' && pattern[1] == 'h') {
            char host[RS_HOST_BYTES];
            rs_file_name_part(host, sizeof host, rs_this_process.host);
            rs_put(path, host);
            pattern++;
        } else if (pattern[0] == '%' && pattern[1] == 'p') {
            rs_put_int(path, rs_this_process.pid);
            pattern++;
        } else {
            rs_put_char(path, *pattern);
        }
    }
}

static void write_to_file(void *context, const struct rs_chunk *chunk)
{
    struct rs_live *live = context;
    if (!rs_descriptor_is_open(live->file)) {
        struct rs_out path = {0};
        expand_path(rs_this_process.settings.ndjson_file, &path);
        live->file = rs_descriptor_keep(open(rs_out_text(&path), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
        rs_out_free(&path);
    }
    if (live->file.number < 0 || !rs_write_all(rs_descriptor_fd(live->file), chunk->news.data, chunk->news.length)) {
        RS_WARN_ONCE("cannot write %s: %s; lines are being lost", rs_this_process.settings.ndjson_file,
                     strerror(errno));
    }
}

bool rs_live_start(struct rs_live *live, struct rs_error *error)
{
    const struct rs_settings *settings = &rs_this_process.settings;
    live->file = RS_NO_DESCRIPTOR;
    if (settings->socket != NULL && rs_socket_begin(&live->socket, settings->socket)) {
        live->sinks[RS_SINK_SOCKET].lines = &live->socket.waiting;
    }
    if (settings->ndjson_file != NULL) {
        live->sinks[RS_SINK_FILE].lines = &live->file_lines;
    }
    live->is_wanted = live->sinks[RS_SINK_SOCKET].lines != NULL || settings->ndjson_file != NULL;
    return settings->ndjson_file == NULL ||
           rs_queue_start(&live->file_queue, "rankscope-text", write_to_file, live, error);
}

static bool has_room(const struct rs_line_sink *sink)
{
    return sink->lines != NULL && sink->lines->length < MAX_WAITING_BYTES;
}

static void miss(struct rs_line_sink *sink, uint16_t stream, int64_t from_ns, int64_t to_ns, int64_t count)
{
    struct rs_gap *gap = &sink->missed[stream];
    if (gap->cause != RS_GAP_LISTENER) {
        *gap = RS_EMPTY_GAP(RS_GAP_LISTENER);
    }
    rs_gap_widen(gap, from_ns, to_ns, count);
}

static void send_missed(struct rs_line_sink *sink, const struct rs_stream *stream)
{
    struct rs_gap *missed = &sink->missed[stream->number];
    if (missed->cause == RS_GAP_LISTENER) {
        rs_ndjson_put_record(sink->lines, &stream->who, &rs_kinds[RS_KIND_gap], missed);
        *missed = (struct rs_gap){0};
    }
}

/* Gives `line` to every destination that has room for it. */
static void send_line(struct rs_live *live, const struct rs_stream *stream)
{
    for (int i = 0; i < RS_SINKS && live->line.error == 0; i++) {
        if (has_room(&live->sinks[i])) {
            send_missed(&live->sinks[i], stream);
            rs_put_bytes(live->sinks[i].lines, live->line.data, live->line.length);
        }
    }
    live->line.length = 0;
    live->line.error = 0;
}

/* Counts `count` operations as missed wherever there is no room. Returns whether there is room anywhere. */
static bool count_if_full(struct rs_live *live, const struct rs_stream *stream, int64_t from_ns, int64_t to_ns,
                          int64_t count)
{
    bool any_room = false;
    for (int i = 0; i < RS_SINKS; i++) {
        struct rs_line_sink *sink = &live->sinks[i];
        if (has_room(sink)) {
            any_room = true;
        } else if (sink->lines != NULL) {
            miss(sink, stream->number, from_ns, to_ns, count);
            RS_WARN_ONCE("the live records are not being taken fast enough; lines are dropped, and counted");
        }
    }
    return any_room;
}

static void send_identity(struct rs_live *live, struct rs_stream *stream)
{
    if (!stream->identity_is_sent) {
        rs_ndjson_put_identity(&live->line, &stream->who);
        send_line(live, stream);
        stream->identity_is_sent = true;
    }
}

void rs_live_introduce(struct rs_live *live, struct rs_stream *stream)
{
    if (live->is_wanted) {
        live->exit_is_sent[stream->number] = false;
        send_identity(live, stream);
    }
}

void rs_live_add_membership(struct rs_live *live, struct rs_stream *stream, const struct rs_membership *comm)
{
    if (live->is_wanted) {
        rs_ndjson_put_membership(&live->line, &stream->who, comm);
        send_line(live, stream);
    }
}

void rs_live_add_record(struct rs_live *live, struct rs_stream *stream, const struct rs_kind *kind, const void *record)
{
    if (live->is_wanted) {
        rs_ndjson_put_record(&live->line, &stream->who, kind, record);
        send_line(live, stream);
    }
}

void rs_live_add_op(struct rs_live *live, struct rs_stream *stream, const struct rs_op_record *record)
{
    int64_t ns = rs_op_time(record->op);
    send_identity(live, stream);
    if (count_if_full(live, stream, ns, RS_MAX(ns, record->op->end_ns), 1)) {
        rs_ndjson_put_op(&live->line, record);
        send_line(live, stream);
    }
    /* A round may hold more than the socket's backlog does. */
    if (live->sinks[RS_SINK_SOCKET].lines != NULL) {
        rs_socket_send_if_much(&live->socket);
    }
}

void rs_live_announce(struct rs_live *live, struct rs_stream *stream, const struct rs_op_record *record)
{
    if (live->is_wanted) {
        rs_ndjson_put_op(&live->line, record);
        send_line(live, stream);
    }
}

void rs_live_add_gap(struct rs_live *live, struct rs_stream *stream, const struct rs_gap *gap)
{
    if (live->is_wanted && count_if_full(live, stream, gap->from_ns, gap->to_ns, gap->count)) {
        rs_live_add_record(live, stream, &rs_kinds[RS_KIND_gap], gap);
    }
}

static void send_signs_of_life(struct rs_live *live, struct rs_stream *stream, int64_t now_ns, bool heartbeat_is_due,
                               bool is_exit)
{
    if (live->exit_is_sent[stream->number]) {
        return;
    }
    if (is_exit || !rs_stream_is_open(stream)) {
        /* These two lines may go past the limit, so that a slow listener's count comes out right. */
        for (int i = 0; i < RS_SINKS; i++) {
            struct rs_line_sink *sink = &live->sinks[i];
            if (sink->lines != NULL && sink->lines->length < MAX_WAITING_BYTES + RS_MIB) {
                send_missed(sink, stream);
                rs_ndjson_put_exit(sink->lines, &stream->who, rs_to_unix(now_ns));
            }
        }
        live->exit_is_sent[stream->number] = true;
    } else if (heartbeat_is_due) {
        rs_ndjson_put_alive(&live->line, &stream->who, rs_to_unix(now_ns));
        send_line(live, stream);
    }
}

static void hand_over_file(struct rs_live *live, int64_t now_ns, bool is_flush)
{
    bool is_due = is_flush || now_ns - live->file_flushed_ns >= rs_this_process.settings.flush_interval_ns ||
                  live->file_lines.length >= FILE_CHUNK_BYTES;
    if (is_due && live->file_lines.length > 0 && rs_queue_has_room(&live->file_queue)) {
        rs_queue_push(&live->file_queue, NULL, &live->file_lines);
        live->file_flushed_ns = now_ns;
    }
}

/* A listener that has just come knows nothing of the ranks, or of what was already stuck. */
static void introduce_again(struct rs_live *live, struct rs_stream *stream)
{
    struct rs_out *lines = &live->socket.waiting;
    if (!has_room(&live->sinks[RS_SINK_SOCKET])) {
        return;
    }
    rs_ndjson_put_identity(lines, &stream->who);
    for (const struct rs_described_comm *comm = stream->comms; comm != NULL; comm = comm->next) {
        rs_ndjson_put_membership(lines, &stream->who, &comm->membership);
    }
}

void rs_live_end_round(struct rs_live *live, struct rs_stream *const *streams, int stream_count, int64_t now_ns,
                       bool is_flush, bool is_exit)
{
    RS_PROBE_FUNCTION();
    if (!live->is_wanted) {
        return;
    }
    bool has_socket = live->sinks[RS_SINK_SOCKET].lines != NULL;
    bool has_new_listener =
        has_socket && rs_socket_connect(&live->socket, now_ns, is_flush) && live->socket.connections > 1;
    bool heartbeat_is_due = now_ns - live->heartbeat_ns >= HEARTBEAT_NS;
    live->heartbeat_ns = heartbeat_is_due ? now_ns : live->heartbeat_ns;
    live->epoch += has_new_listener;
    for (int i = 0; i < stream_count; i++) {
        if (streams[i] != NULL && has_new_listener) {
            introduce_again(live, streams[i]);
        }
        if (streams[i] != NULL) {
            send_signs_of_life(live, streams[i], now_ns, heartbeat_is_due, is_exit);
        }
    }
    if (live->sinks[RS_SINK_FILE].lines != NULL) {
        hand_over_file(live, now_ns, is_flush);
    }
    if (has_socket) {
        rs_socket_send(&live->socket, is_flush);
    }
}

int64_t rs_live_next_round(const struct rs_live *live, int64_t last_round_ns, bool has_comms)
{
    if (!live->is_wanted) {
        return INT64_MAX;
    }
    if (rs_socket_is_flowing(&live->socket, last_round_ns)) {
        return last_round_ns + ROUND_WHILE_SENDING_NS;
    }
    bool has_lines = live->socket.waiting.length > 0 || live->file_lines.length > 0;
    return has_comms || has_lines ? last_round_ns + ROUND_EVERY_NS : INT64_MAX;
}

void rs_live_drain(struct rs_live *live, int64_t deadline_ns)
{
    if (rs_this_process.settings.ndjson_file != NULL && !rs_queue_drain(&live->file_queue, deadline_ns)) {
        RS_WARN_ONCE("a write to %s has not returned; its end may be missing", rs_this_process.settings.ndjson_file);
    }
}
