#include "plugin/output/output.h"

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

bool rs_output_start(struct rs_output *output, struct rs_error *error)
{
    rs_segments_begin(&output->segments);
    size_t fitting = (size_t)output->segments.segment_limit / BYTES_PER_WEIGHT;
    output->batch_limit = RS_MIN(RS_MAX(fitting, SMALLEST_BATCH), RS_RSC_MAX_OPS);
    return rs_queue_start(&output->queue, "rankscope-file", rs_segments_write, &output->segments, error) &&
           rs_live_start(&output->live, error);
}

static void open_stream(struct rs_output *output, struct rs_stream *stream)
{
    output->streams[stream->number] = stream;
    output->stream_count = RS_MAX(output->stream_count, stream->number + 1);
    stream->exit_is_written = false;
    /* So that the trace shows the rank at once, however soon it dies. */
    output->committed_ns = stream->identity_is_written ? output->committed_ns : 0;
    rs_live_introduce(&output->live, stream);
}

void rs_output_hold(struct rs_output *output, struct rs_stream *stream)
{
    stream->holds++;
    open_stream(output, stream);
}

void rs_output_join(struct rs_output *output, struct rs_stream *stream, struct rs_described_comm *comm)
{
    comm->next = stream->comms;
    stream->comms = comm;
    open_stream(output, stream);
    rs_output_describe(output, stream, comm);
}

void rs_output_describe(struct rs_output *output, struct rs_stream *stream, struct rs_described_comm *comm)
{
    comm->is_written = false;
    rs_live_add_membership(&output->live, stream, &comm->membership);
}

void rs_output_leave(struct rs_output *output, struct rs_stream *stream, struct rs_described_comm *comm)
{
    struct rs_described_comm **link = &stream->comms;
    while (*link != comm) {
        link = &(*link)->next;
    }
    *link = comm->next;
    /* While the queue is full its operations are dropped, so only one that has some waiting needs describing. */
    if (output->has_room || comm->is_written) {
        rs_rsc_put_membership(&output->departed, stream->number, comm->number, &comm->membership);
    }
}

void rs_output_begin_round(struct rs_output *output)
{
    output->has_room = rs_queue_has_room(&output->queue);
    for (int i = 0; i < output->stream_count; i++) {
        if (output->streams[i] != NULL) {
            rs_batch_clear(&output->streams[i]->in_flight);
            rs_out_free(&output->streams[i]->lasting);
        }
    }
}

static void encode_finished(struct rs_output *output, struct rs_stream *stream)
{
    RS_PROBE_FUNCTION();
    rs_rsc_put_ops(&output->blocks, stream->number, rs_batch_seal(&stream->finished));
    rs_batch_clear(&stream->finished);
}

void rs_output_add(struct rs_output *output, struct rs_stream *stream, const struct rs_op_record *record)
{
    if (RS_UNLIKELY(output->live.is_wanted)) {
        rs_live_add_op(&output->live, stream, record);
    }
    if (RS_UNLIKELY(!output->has_room || !rs_batch_add(&stream->finished, record))) {
        int64_t ns = rs_op_time(record->op);
        rs_stream_lose(stream, RS_GAP_OVERLOAD, ns, RS_MAX(ns, record->op->end_ns), 1);
        RS_WARN_ONCE("writing to %s is too slow or has stopped; operations are dropped, and counted",
                     rs_this_process.folder);
    } else if (rs_batch_weight(&stream->finished) >= output->batch_limit) {
        encode_finished(output, stream);
    }
}

void rs_output_add_records(struct rs_output *output, struct rs_stream *stream, const struct rs_kind *kind,
                           const char *records, size_t count)
{
    if (output->has_room) {
        rs_rsc_put_records(&output->records, stream != NULL ? stream->number : 0, kind, records, count);
    }
    for (size_t i = 0; stream != NULL && i < count; i++) {
        rs_live_add_record(&output->live, stream, kind, records + i * kind->size);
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

static void put_gaps(struct rs_output *output, struct rs_stream *stream, struct rs_out *news)
{
    struct rs_gap gap;
    for (int cause = 0; cause < RS_GAP_CAUSES; cause++) {
        if (cause != RS_GAP_LISTENER && rs_stream_take_gap(stream, cause, &gap)) {
            rs_rsc_put_gap(news, stream->number, &gap);
            rs_live_add_gap(&output->live, stream, &gap);
        }
    }
}

static void put_signs_of_life(struct rs_output *output, struct rs_stream *stream, const struct rs_round_end *end,
                              struct rs_out *news)
{
    bool has_ended = end->is_exit || !rs_stream_is_open(stream);
    bool is_idle = end->now_ns - output->active_ns > IDLE_AFTER_NS && stream->in_flight.ops.length == 0;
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

static void commit(struct rs_output *output, const struct rs_round_end *end)
{
    struct rs_out preamble = {0};
    struct rs_out news = {0};
    for (int i = 0; i < output->stream_count; i++) {
        if (output->streams[i] != NULL) {
            put_descriptions(output->streams[i], &preamble, &news);
            put_in_flight(output->streams[i], &preamble, &news);
            rs_put_bytes(&preamble, output->streams[i]->lasting.data, output->streams[i]->lasting.length);
            encode_finished(output, output->streams[i]);
        }
    }
    rs_put_bytes(&preamble, output->departed.data, output->departed.length);
    rs_put_bytes(&news, output->departed.data, output->departed.length);
    rs_put_bytes(&news, output->blocks.data, output->blocks.length);
    news.error = news.error != 0 ? news.error : output->blocks.error;
    rs_put_bytes(&news, output->records.data, output->records.error == 0 ? output->records.length : 0);
    rs_out_free(&output->records);
    rs_out_free(&output->departed);
    output->blocks.length = 0;
    output->blocks.error = 0;
    for (int i = 0; i < output->stream_count; i++) {
        if (output->streams[i] != NULL) {
            put_gaps(output, output->streams[i], &news);
            put_signs_of_life(output, output->streams[i], end, &news);
        }
    }
    if (news.length > 0) {
        rs_queue_push(&output->queue, &preamble, &news);
    }
    rs_out_free(&preamble);
    rs_out_free(&news);
}

void rs_output_end_round(struct rs_output *output, const struct rs_round_end *end)
{
    RS_PROBE_FUNCTION();
    if (end->saw_new_ops || output->active_ns == 0) {
        output->active_ns = end->now_ns;
    }
    bool is_due = end->is_flush || end->now_ns - output->committed_ns >= COMMIT_EVERY_NS || output->blocks.length > 0;
    /* The last word is let in even when the queue is full, so that what was dropped is counted if writing resumes. */
    if (is_due && (output->has_room || end->is_exit)) {
        commit(output, end);
    }
    output->committed_ns = is_due ? end->now_ns : output->committed_ns;
    rs_live_end_round(&output->live, output->streams, output->stream_count, end->now_ns, end->is_flush, end->is_exit);
}

int64_t rs_output_next_round(const struct rs_output *output, int64_t last_round_ns, bool has_comms)
{
    bool owes_the_trace = !output->has_room || output->committed_ns != last_round_ns;
    int64_t due_ns = has_comms || owes_the_trace ? output->committed_ns + COMMIT_EVERY_NS : INT64_MAX;
    return RS_MIN(due_ns, rs_live_next_round(&output->live, last_round_ns, has_comms));
}

void rs_output_drain(struct rs_output *output, int64_t deadline_ns)
{
    RS_PROBE_FUNCTION();
    if (!rs_queue_drain(&output->queue, deadline_ns)) {
        RS_WARN_ONCE("a write to %s has not returned; the end of the trace may be missing", rs_this_process.folder);
    }
    rs_live_drain(&output->live, deadline_ns);
}
