#include "plugin/output/recorder.h"

#include "format/rsc/events.h"
#include "format/rsc/rows.h"
#include "plugin/host/log.h"
#include "plugin/host/process.h"
#include "plugin/providers/function_probes.h"

/* With the collector's own short holds, this bounds what a sudden end can lose to 250 ms. */
#define COMMIT_EVERY_NS (200 * RS_MS)
/* An idle rank writes less often, but only once a short hang would have been told from a death. */
#define IDLE_HEARTBEAT_NS RS_SECOND
#define IDLE_AFTER_NS (5 * RS_SECOND)
/* Blocks are kept small beside a segment, by a generous guess at an operation's size. */
#define BYTES_PER_WEIGHT 32
#define SMALLEST_BATCH 8

bool rs_recorder_start(struct rs_recorder *recorder, struct rs_error *error)
{
    rs_segments_begin(&recorder->segments);
    size_t fitting = (size_t)recorder->segments.segment_limit / BYTES_PER_WEIGHT;
    recorder->batch_limit = RS_MIN(RS_MAX(fitting, SMALLEST_BATCH), RS_RSC_MAX_OPS);
    return rs_queue_start(&recorder->queue, "rankscope-file", rs_segments_write, &recorder->segments, error) &&
           rs_live_start(&recorder->live, error);
}

static void open_stream(struct rs_recorder *recorder, struct rs_stream *stream)
{
    recorder->streams[stream->number] = stream;
    recorder->stream_count = RS_MAX(recorder->stream_count, stream->number + 1);
    stream->exit_is_written = false;
    /* So that the trace shows the rank at once, however soon it dies. */
    recorder->committed_ns = stream->identity_is_written ? recorder->committed_ns : 0;
    rs_live_introduce(&recorder->live, stream);
}

void rs_recorder_hold(struct rs_recorder *recorder, struct rs_stream *stream)
{
    stream->holds++;
    open_stream(recorder, stream);
}

void rs_recorder_join(struct rs_recorder *recorder, struct rs_stream *stream, struct rs_described_comm *comm)
{
    comm->next = stream->comms;
    stream->comms = comm;
    open_stream(recorder, stream);
    rs_recorder_describe(recorder, stream, comm);
}

void rs_recorder_describe(struct rs_recorder *recorder, struct rs_stream *stream, struct rs_described_comm *comm)
{
    comm->is_written = false;
    rs_live_add_membership(&recorder->live, stream, &comm->membership);
}

void rs_recorder_leave(struct rs_recorder *recorder, struct rs_stream *stream, struct rs_described_comm *comm)
{
    struct rs_described_comm **link = &stream->comms;
    while (*link != comm) {
        link = &(*link)->next;
    }
    *link = comm->next;
    /* While the queue is full its operations are dropped, so only one that has some waiting needs describing. */
    if (recorder->has_room || comm->is_written) {
        rs_rsc_put_membership(&recorder->departed, stream->number, comm->number, &comm->membership);
    }
}

void rs_recorder_begin_round(struct rs_recorder *recorder)
{
    recorder->has_room = rs_queue_has_room(&recorder->queue);
    for (int i = 0; i < recorder->stream_count; i++) {
        if (recorder->streams[i] != NULL) {
            rs_batch_clear(&recorder->streams[i]->in_flight);
            rs_out_free(&recorder->streams[i]->lasting);
        }
    }
}

static void encode_finished(struct rs_recorder *recorder, struct rs_stream *stream)
{
    RS_PROBE_FUNCTION();
    rs_rsc_put_ops(&recorder->blocks, stream->number, rs_batch_seal(&stream->finished));
    rs_batch_clear(&stream->finished);
}

void rs_recorder_add(struct rs_recorder *recorder, struct rs_stream *stream, const struct rs_op_record *record)
{
    if (RS_UNLIKELY(recorder->live.is_wanted)) {
        rs_live_add_op(&recorder->live, stream, record);
    }
    if (RS_UNLIKELY(!recorder->has_room || !rs_batch_add(&stream->finished, record))) {
        int64_t ns = rs_op_time(record->op);
        rs_stream_lose(stream, RS_GAP_OVERLOAD, ns, RS_MAX(ns, record->op->end_ns), 1);
        RS_WARN_ONCE("writing to %s is too slow or has stopped; operations are dropped, and counted",
                     rs_this_process.folder);
    } else if (rs_batch_weight(&stream->finished) >= recorder->batch_limit) {
        encode_finished(recorder, stream);
    }
}

void rs_recorder_add_records(struct rs_recorder *recorder, struct rs_stream *stream, const struct rs_kind *kind,
                             const char *records, size_t count)
{
    if (recorder->has_room) {
        rs_rsc_put_records(&recorder->records, stream != NULL ? stream->number : 0, kind, records, count);
    }
    for (size_t i = 0; stream != NULL && i < count; i++) {
        rs_live_add_record(&recorder->live, stream, kind, records + i * kind->size);
    }
}

static void put_descriptions(struct rs_stream *stream, struct rs_out *preamble, struct rs_out *news)
{
    rs_rsc_put_identity(preamble, stream->number, &stream->who);
    if (!stream->identity_is_written) {
        rs_rsc_put_identity(news, stream->number, &stream->who);
        stream->identity_is_written = true;
    }
    for (struct rs_described_comm *comm = stream->comms; comm != NULL; comm = comm->next) {
        rs_rsc_put_membership(preamble, stream->number, comm->number, &comm->membership);
        if (!comm->is_written) {
            rs_rsc_put_membership(news, stream->number, comm->number, &comm->membership);
            comm->is_written = true;
        }
    }
}

/* It goes before the operations that have left it, so that a cut between the two never shows one twice. */
static void put_in_flight(struct rs_stream *stream, struct rs_out *preamble, struct rs_out *news)
{
    struct rs_out *written = &stream->written_in_flight;
    bool is_empty = stream->in_flight.ops.length == 0;
    if (is_empty && written->length == 0) {
        return;
    }
    size_t begin = preamble->length;
    rs_rsc_put_in_flight(preamble, stream->number, rs_batch_seal(&stream->in_flight));
    size_t length = preamble->length - begin;
    if (preamble->error == 0 &&
        (length != written->length || memcmp(preamble->data + begin, written->data, length) != 0)) {
        rs_put_bytes(news, preamble->data + begin, length);
        written->length = 0;
        rs_put_bytes(written, preamble->data + begin, is_empty ? 0 : length);
    }
}

static void put_gaps(struct rs_recorder *recorder, struct rs_stream *stream, struct rs_out *news)
{
    struct rs_gap gap;
    for (int cause = 0; cause < RS_GAP_CAUSES; cause++) {
        if (cause != RS_GAP_LISTENER && rs_stream_take_gap(stream, cause, &gap)) {
            rs_rsc_put_gap(news, stream->number, &gap);
            rs_live_add_gap(&recorder->live, stream, &gap);
        }
    }
}

static void put_signs_of_life(struct rs_recorder *recorder, struct rs_stream *stream, const struct rs_round_end *end,
                              struct rs_out *news)
{
    bool has_ended = end->is_exit || !rs_stream_is_open(stream);
    bool is_idle = end->now_ns - recorder->active_ns > IDLE_AFTER_NS && stream->in_flight.ops.length == 0;
    int64_t interval_ns = is_idle ? IDLE_HEARTBEAT_NS - COMMIT_EVERY_NS / 2 : COMMIT_EVERY_NS / 2;
    if (stream->exit_is_written || (!has_ended && end->now_ns - stream->heartbeat_ns < interval_ns)) {
        return;
    }
    stream->heartbeat_ns = end->now_ns;
    rs_rsc_put_moment(news, stream->number, RS_BLOCK_ALIVE, rs_to_unix(end->now_ns));
    if (has_ended) {
        rs_rsc_put_moment(news, stream->number, RS_BLOCK_EXIT, rs_to_unix(end->now_ns));
        stream->exit_is_written = true;
    }
}

static void commit(struct rs_recorder *recorder, const struct rs_round_end *end)
{
    struct rs_out preamble = {0};
    struct rs_out news = {0};
    for (int i = 0; i < recorder->stream_count; i++) {
        if (recorder->streams[i] != NULL) {
            put_descriptions(recorder->streams[i], &preamble, &news);
            put_in_flight(recorder->streams[i], &preamble, &news);
            rs_put_bytes(&preamble, recorder->streams[i]->lasting.data, recorder->streams[i]->lasting.length);
            encode_finished(recorder, recorder->streams[i]);
        }
    }
    rs_put_bytes(&preamble, recorder->departed.data, recorder->departed.length);
    rs_put_bytes(&news, recorder->departed.data, recorder->departed.length);
    rs_put_bytes(&news, recorder->blocks.data, recorder->blocks.length);
    news.error = news.error != 0 ? news.error : recorder->blocks.error;
    rs_put_bytes(&news, recorder->records.data, recorder->records.error == 0 ? recorder->records.length : 0);
    rs_out_free(&recorder->records);
    rs_out_free(&recorder->departed);
    recorder->blocks.length = 0;
    recorder->blocks.error = 0;
    for (int i = 0; i < recorder->stream_count; i++) {
        if (recorder->streams[i] != NULL) {
            put_gaps(recorder, recorder->streams[i], &news);
            put_signs_of_life(recorder, recorder->streams[i], end, &news);
        }
    }
    if (news.length > 0) {
        rs_queue_push(&recorder->queue, &preamble, &news);
    }
    rs_out_free(&preamble);
    rs_out_free(&news);
}

void rs_recorder_end_round(struct rs_recorder *recorder, const struct rs_round_end *end)
{
    RS_PROBE_FUNCTION();
    if (end->saw_new_ops || recorder->active_ns == 0) {
        recorder->active_ns = end->now_ns;
    }
    bool is_due =
        end->is_flush || end->now_ns - recorder->committed_ns >= COMMIT_EVERY_NS || recorder->blocks.length > 0;
    /* The last word is let in even when the queue is full, so that what was dropped is counted if writing resumes. */
    if (is_due && (recorder->has_room || end->is_exit)) {
        commit(recorder, end);
    }
    recorder->committed_ns = is_due ? end->now_ns : recorder->committed_ns;
    rs_live_end_round(&recorder->live, recorder->streams, recorder->stream_count, end->now_ns, end->is_flush,
                      end->is_exit);
}

int64_t rs_recorder_next_round(const struct rs_recorder *recorder, int64_t last_round_ns, bool has_comms)
{
    bool owes_the_trace = !recorder->has_room || recorder->committed_ns != last_round_ns;
    int64_t due_ns = has_comms || owes_the_trace ? recorder->committed_ns + COMMIT_EVERY_NS : INT64_MAX;
    return RS_MIN(due_ns, rs_live_next_round(&recorder->live, last_round_ns, has_comms));
}

void rs_recorder_drain(struct rs_recorder *recorder, int64_t deadline_ns)
{
    RS_PROBE_FUNCTION();
    if (!rs_queue_drain(&recorder->queue, deadline_ns)) {
        RS_WARN_ONCE("a write to %s has not returned; the end of the trace may be missing", rs_this_process.folder);
    }
    rs_live_drain(&recorder->live, deadline_ns);
}
