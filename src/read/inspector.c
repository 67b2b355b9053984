#include "read/inspector.h"

#include "read/json_lines.h"
#include "read/rank_inference.h"

#include <ctype.h>

/* A kernel cannot outlast the time from its enqueue to its end by more than this, unless its stamps are stale. */
#define STAMP_SLACK (2 * RS_MS)

struct inspector_entry {
    struct rs_identity process;
    struct rs_membership comm;
    struct rs_op op;
    int64_t dumped_ns;
    int64_t duration_ns;
    int64_t dropped; /* since the communicator's last dump */
    bool has_op;
};

struct log {
    struct rs_json json;
    struct inspector_entry entry;
    struct inspector_entry marker; /* from version 4.3, the last dump_stats says whose the operations after it are */
    struct rs_map dumps_ns;        /* a rank and a communicator to its last dump */
    RS_VEC(struct rs_child) channels;
    struct rs_rank_inference inference;
};

static void read_header(struct rs_json *json, struct rs_membership *comm)
{
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(key, "id")) {
            comm->id = rs_read_id(json);
        } else if (RS_JSON_IS(key, "comm_name")) {
            const char *name = rs_json_interned(json);
            comm->name = name != NULL && *name != '\0' && strcmp(name, "unknown") != 0 ? name : NULL;
        } else if (RS_JSON_IS(key, "rank")) {
            comm->rank = rs_read_rank(json);
        } else if (RS_JSON_IS(key, "n_ranks")) {
            comm->size = (int32_t)rs_read_amount(json, RS_MAX_RANKS);
        }
    }
}

static void read_metadata(struct rs_json *json, struct inspector_entry *entry)
{
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(key, "hostname")) {
            entry->process.host = rs_json_interned(json);
        } else if (RS_JSON_IS(key, "pid")) {
            entry->process.pid = (int32_t)rs_read_amount(json, INT32_MAX);
        } else if (RS_JSON_IS(key, "dump_timestamp_us")) {
            entry->dumped_ns = rs_read_time(json, RS_MICROSECONDS);
        }
    }
}

/* It lists as many channels as ran, but from 0 and not those that did. The others have times of 0. */
static void read_channel(struct log *log)
{
    struct rs_json *json = &log->json;
    struct rs_child channel = rs_blank_child(RS_CHILD_CHANNEL);
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(key, "channel_id")) {
            channel.channel = rs_read_rank(json);
        } else if (RS_JSON_IS(key, "kernel_start_ts")) {
            channel.start_ns = rs_read_time(json, RS_MICROSECONDS);
        } else if (RS_JSON_IS(key, "kernel_stop_ts")) {
            channel.end_ns = rs_read_time(json, RS_MICROSECONDS);
        }
    }
    log->entry.op.channels += log->entry.op.channels < UINT16_MAX;
    if (channel.start_ns != 0) {
        RS_VEC_PUSH(&log->channels, channel);
    }
}

/* The keys of a collective begin with "coll" where those of a send or receive begin with "p2p". */
static struct rs_json_text without_prefix(struct rs_json_text key)
{
    static const char *const prefixes[] = {"coll", "p2p"};
    for (size_t i = 0; i < RS_COUNT_OF(prefixes); i++) {
        size_t length = strlen(prefixes[i]);
        if (key.length >= length && memcmp(key.data, prefixes[i], length) == 0) {
            return (struct rs_json_text){key.data + length, key.length - length};
        }
    }
    return key;
}

static void read_timestamps(struct log *log)
{
    struct rs_json *json = &log->json;
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(without_prefix(key), "_start_ts")) {
            log->entry.op.enqueue_ns = rs_read_time(json, RS_MICROSECONDS);
        } else if (RS_JSON_IS(key, "kernel_events")) {
            RS_JSON_FOR_ITEMS (json) {
                read_channel(log);
            }
        }
    }
}

static void read_timing(struct rs_json *json, struct rs_op *op)
{
    struct rs_json_text source = {0};
    rs_json_string(json, &source);
    if (RS_JSON_IS(source, "kernel_gpu")) {
        op->timing = RS_TIMING_GPU;
    } else if (RS_JSON_IS(source, "kernel_cpu")) {
        op->timing = RS_TIMING_KERNEL_HOST;
    } else if (RS_JSON_IS(source, "collective_cpu")) {
        op->timing = RS_TIMING_HOST;
        op->flags |= RS_FLAG_SUSPECT; /* it timed the enqueue alone */
    }
}

/* Inspector takes the size of a type that it does not know, which is uint8, to be -1. */
static int64_t read_size(struct rs_json *json)
{
    if (rs_json_peek(json) != RS_JSON_NUMBER || !isdigit((unsigned char)*json->at)) {
        return rs_read_amount(json, RS_MAX_BYTES);
    }
    uint64_t size = 0;
    bool is_whole = rs_json_uint(json, &size);
    size = RS_MIN(size, -size);
    if (!is_whole || size > (uint64_t)RS_MAX_BYTES) {
        rs_json_fail(json, "a number is out of range");
        return RS_UNKNOWN;
    }
    return (int64_t)size;
}

static void read_performance(struct log *log)
{
    struct rs_json *json = &log->json;
    struct rs_op *op = &log->entry.op;
    RS_JSON_FOR_KEYS (whole_key, json) {
        struct rs_json_text key = without_prefix(whole_key);
        log->entry.has_op = true;
        if (key.length == 0) {
            op->kind = rs_name_id(RS_NAMES_OP, rs_json_c_string(json));
        } else if (RS_JSON_IS(whole_key, "coll_sn")) {
            /* p2p_sn counts all of a rank's sends and receives together, so it joins nothing. */
            op->seq = rs_read_amount(json, RS_MAX_TIME - 1);
        } else if (RS_JSON_IS(key, "_algo")) {
            op->algo = rs_name_id(RS_NAMES_ALGO, rs_json_c_string(json));
        } else if (RS_JSON_IS(key, "_proto")) {
            op->proto = rs_name_id(RS_NAMES_PROTO, rs_json_c_string(json));
        } else if (RS_JSON_IS(key, "_peer")) {
            op->peer = rs_read_rank(json);
        } else if (RS_JSON_IS(key, "_msg_size_bytes")) {
            op->bytes = read_size(json);
        } else if (RS_JSON_IS(key, "_exec_time_us")) {
            log->entry.duration_ns = rs_read_duration(json, RS_MICROSECONDS);
        } else if (RS_JSON_IS(key, "_timing_source")) {
            read_timing(json, op);
        } else if (RS_JSON_IS(key, "event_trace_ts")) {
            read_timestamps(log);
        }
    }
}

static void read_drops(struct rs_json *json, struct inspector_entry *entry)
{
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(key, "coll_dropped_since_last_dump") || RS_JSON_IS(key, "p2p_dropped_since_last_dump")) {
            int64_t dropped = rs_read_amount(json, RS_MAX_BYTES);
            entry->dropped = RS_MIN(entry->dropped + RS_MAX(dropped, 0), RS_MAX_BYTES);
        }
    }
}

/* The duration is the GPU's. The host saw the end promptly, but the start only once it came to look. */
static void place_in_time(struct log *log)
{
    struct rs_op *op = &log->entry.op;
    int64_t duration_ns = log->entry.duration_ns;
    RS_VEC_FOR (channel, &log->channels) {
        op->end_ns = RS_MAX(op->end_ns, channel->end_ns);
    }
    if (duration_ns == RS_UNKNOWN) {
        op->timing = RS_TIMING_NONE;
    } else if (op->end_ns > 0) {
        op->start_ns = op->end_ns - duration_ns;
        op->flags |= op->enqueue_ns != RS_NO_TIME && op->start_ns + STAMP_SLACK < op->enqueue_ns ? RS_FLAG_SUSPECT : 0;
    } else {
        /* The time of writing keeps the operations in the log's order, and the log near its run. */
        op->start_ns = RS_MIN(RS_MAX(log->entry.dumped_ns, 0), RS_MAX_TIME - 1 - duration_ns);
        op->end_ns = op->start_ns + duration_ns;
        op->flags |= RS_FLAG_DURATION_ONLY;
    }
}

static void add_op(struct log *log, struct rs_rank *rank)
{
    struct inspector_entry *entry = &log->entry;
    place_in_time(log);
    entry->op.flags |= rs_kind_counts_per_rank(entry->op.kind) ? RS_FLAG_BYTES_PER_RANK : 0;
    entry->op.comm = rs_rank_join(rank, &entry->comm);
    if (log->channels.count > 0) {
        entry->op.detail = rs_rank_add_detail(rank, &(struct rs_detail){log->channels.items, log->channels.count});
    }
    RS_VEC_PUSH(&rank->ops, entry->op);
}

/* A full ring loses its oldest operations, at some time between two dumps. */
static void add_entry(struct log *log, struct rs_job *job)
{
    const struct inspector_entry *entry = &log->entry;
    struct rs_rank *rank = rs_infer_rank(&log->inference, job, &entry->process, &entry->comm);
    struct rs_key key = {(uintptr_t)rank, rs_rank_join(rank, &entry->comm)};
    int64_t *last_ns = rs_map_put(&log->dumps_ns, key, entry->dumped_ns);
    if (entry->dropped > 0) {
        RS_VEC_PUSH(&rank->gaps, (struct rs_gap){RS_MIN(*last_ns, entry->dumped_ns), entry->dumped_ns, entry->dropped,
                                                 RS_GAP_OVERLOAD});
    }
    *last_ns = entry->dumped_ns;
    if (entry->has_op) {
        add_op(log, rank);
    }
}

static struct inspector_entry blank_entry(void)
{
    struct inspector_entry entry = {
        rs_blank_identity(), {.rank = RS_UNKNOWN, .size = RS_UNKNOWN}, RS_BLANK_OP, RS_NO_TIME, RS_UNKNOWN};
    entry.op.timing = RS_TIMING_UNSTATED;
    return entry;
}

/* Gives whether it is an operation or a marker, and valid. */
static bool read_entry(struct log *log)
{
    struct rs_json *json = &log->json;
    struct inspector_entry *entry = &log->entry;
    bool has_header = false;
    bool is_marker = false;
    *entry = blank_entry();
    log->channels.count = 0;
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(key, "header")) {
            has_header = true;
            read_header(json, &entry->comm);
        } else if (RS_JSON_IS(key, "metadata")) {
            read_metadata(json, entry);
        } else if (RS_JSON_IS(key, "dump_stats")) {
            is_marker = true;
            read_drops(json, entry);
        } else if (RS_JSON_IS(without_prefix(key), "_perf")) {
            read_performance(log);
        }
    }
    bool is_valid = !rs_json_failed(json) && rs_check_place(json, &entry->comm);
    if (has_header) {
        log->marker = is_valid && is_marker ? *entry : blank_entry();
    } else if (is_valid && entry->has_op) {
        entry->process = log->marker.process;
        entry->comm = log->marker.comm;
        entry->dumped_ns = log->marker.dumped_ns;
        return entry->comm.id != NULL || rs_json_fail(json, "no dump_stats before it says whose it is");
    }
    return is_valid && has_header && (entry->has_op || is_marker);
}

static bool read_log(struct rs_document *document, struct rs_error *error)
{
    struct log log = {.marker = blank_entry()};
    rs_json_open(&log.json, document->input);
    while (rs_json_next_record(&log.json)) {
        if (read_entry(&log)) {
            add_entry(&log, document->job);
        }
    }
    RS_VEC_FREE(&log.channels);
    rs_map_free(&log.dumps_ns);
    rs_rank_inference_finish(&log.inference, document->job);
    return rs_finish_json_lines(&log.json, document, error);
}

static bool is_entry(struct rs_json *json)
{
    bool has_header = false;
    bool has_body = false;
    RS_JSON_FOR_KEYS (key, json) {
        has_header |= RS_JSON_IS(key, "header");
        has_body |= RS_JSON_IS(without_prefix(key), "_perf") || RS_JSON_IS(key, "dump_stats");
    }
    return has_header && has_body;
}

static bool recognises_log(const char *head, size_t length)
{
    return rs_some_json_line(head, length, is_entry);
}

const struct rs_reader rs_reader_inspector = {.name = "inspector", .recognises = recognises_log, .read = read_log};
