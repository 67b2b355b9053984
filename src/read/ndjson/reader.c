#include "read/ndjson/reader.h"

#include "model/supersede.h"
#include "read/json_lines.h"
#include "read/ndjson/owners.h"

#define MAX_NOTES 32

struct rs_ndjson_feed {
    struct rs_job *job;
    struct rs_record_parser *parser;
    struct rs_owners owners;
};

struct rs_ndjson_feed *rs_ndjson_feed_new(struct rs_job *job)
{
    struct rs_ndjson_feed *feed = rs_alloc(1, sizeof *feed);
    feed->job = job;
    feed->parser = rs_record_parser_new();
    return feed;
}

void rs_ndjson_feed_free(struct rs_ndjson_feed *feed)
{
    rs_record_parser_free(feed->parser);
    rs_owners_free(&feed->owners);
    free(feed);
}

/* A finished operation may give its duration in place of either of its times, or of both. */
static void place_duration(struct rs_op *op, int64_t dur_ns)
{
    if (op->start_ns == RS_NO_TIME && op->end_ns == RS_NO_TIME) {
        op->flags |= RS_FLAG_DURATION_ONLY;
        op->start_ns = op->enqueue_ns != RS_NO_TIME ? op->enqueue_ns : 0;
    }
    if (op->start_ns == RS_NO_TIME) {
        op->start_ns = RS_MAX(op->end_ns - dur_ns, 1 - RS_MAX_TIME);
    } else if (op->end_ns == RS_NO_TIME) {
        op->end_ns = RS_MIN(op->start_ns + dur_ns, RS_MAX_TIME - 1);
    }
}

static enum rs_state implied_state(const struct rs_op *op)
{
    if (op->end_ns != RS_NO_TIME) {
        return RS_STATE_DONE;
    }
    return op->start_ns != RS_NO_TIME ? RS_STATE_STARTED : RS_STATE_ENQUEUED;
}

/* Fills in what a short record leaves to be understood. */
static bool complete_op(struct rs_record *record, struct rs_json *json)
{
    struct rs_op *op = &record->op;
    op->state = record->state != RS_UNKNOWN ? record->state : (int)implied_state(op);
    op->peer = rs_kind_has_root(op->kind) ? record->root : record->peer;
    if (record->dur_ns != RS_UNKNOWN && (op->state == RS_STATE_DONE || op->state == RS_STATE_ABORTED)) {
        place_duration(op, record->dur_ns);
    }
    /* A tool that reports unfinished operations without a start is taken to mean that they have not started. */
    bool untimed = op->state == RS_STATE_DONE && op->start_ns == RS_NO_TIME && op->end_ns == RS_NO_TIME;
    op->timing = record->timing != RS_UNKNOWN ? record->timing : untimed ? RS_TIMING_NONE : RS_TIMING_UNSTATED;
    if (op->start_ns != RS_NO_TIME && op->end_ns != RS_NO_TIME && op->end_ns < op->start_ns) {
        return rs_json_fail(json, "the operation ends before it starts");
    }
    return rs_check_place(json, &record->comm);
}

static void add_op(struct rs_rank *rank, const struct rs_record *record)
{
    const struct rs_detail *detail = &record->detail;
    struct rs_op *op = RS_VEC_PUSH(&rank->ops, record->op);
    op->comm = rs_rank_join(rank, &record->comm);
    if (detail->child_count > 0 || detail->user_tag != 0 || detail->stack != NULL || detail->stream != NULL) {
        op->detail = rs_rank_add_detail(rank, detail);
    }
}

static void add_membership(struct rs_rank *rank, const struct rs_record *record)
{
    uint32_t place = rs_rank_join(rank, &record->comm);
    struct rs_rank_comm *joined = &rank->comms.items[place];
    joined->finished_seq = RS_MAX(joined->finished_seq, record->finished_seq);
}

static void add_to_rank(struct rs_rank *rank, const struct rs_record *record)
{
    switch (record->type) {
    case RS_RECORD_OP:
        add_op(rank, record);
        break;
    case RS_RECORD_COMM:
        add_membership(rank, record);
        break;
    case RS_RECORD_ALIVE:
        rank->alive_ns = RS_MAX(rank->alive_ns, record->ns);
        break;
    case RS_RECORD_EXIT:
        rank->exit_ns = RS_MAX(rank->exit_ns, record->ns);
        break;
    default:
        break;
    }
}

static void add_to_job(struct rs_ndjson_feed *feed, const struct rs_record *record, struct rs_json *json)
{
    struct rs_error error;
    if (record->type == RS_RECORD_ROSTER && record->comm.id != NULL) {
        rs_job_add_roster(feed->job, record->comm.id, feed->parser->ranks.items, feed->parser->ranks.count);
    } else if (record->type == RS_RECORD_NOTE && record->text != NULL && feed->job->notes.count < MAX_NOTES) {
        rs_job_note(feed->job, RS_NOTE_DOUBT, "%s", record->text);
    } else if (record->type == RS_RECORD_SELECTION && record->text != NULL &&
               !rs_selection_parse_ranks(&feed->job->selection, record->text, &error)) {
        rs_json_fail(json, "expected ranks such as 0,4-7");
    }
}

static void add_of_kind(struct rs_ndjson_feed *feed, const struct rs_kind *kind, struct rs_records *records)
{
    union rs_any_record record = rs_record_of_kind(feed->parser, kind);
    rs_records_add(records, kind, &record);
}

static void take_record(struct rs_ndjson_feed *feed, struct rs_json *json)
{
    struct rs_record *record = &feed->parser->record;
    rs_record_parse(feed->parser, json);
    if (record->type == RS_UNKNOWN && record->op.kind != RS_OP_UNKNOWN) {
        record->type = RS_RECORD_OP;
    }
    if (rs_json_failed(json) || record->type == RS_UNKNOWN ||
        (record->type == RS_RECORD_OP && !complete_op(record, json))) {
        return;
    }
    const struct rs_kind *kind = rs_record_kind(record->type);
    if (kind != NULL && kind->owner == RS_OF_JOB) {
        add_of_kind(feed, kind, &feed->job->records);
        return;
    }
    if (kind == NULL && record->type > RS_RECORD_COMM) {
        add_to_job(feed, record, json);
        return;
    }
    struct rs_rank *rank = rs_owner_of(&feed->owners, record, feed->job);
    if (rank == NULL) {
        rs_json_fail(json, "there are too many ranks");
    } else if (kind != NULL) {
        add_of_kind(feed, kind, &rank->records);
    } else {
        add_to_rank(rank, record);
    }
}

bool rs_ndjson_feed_records(struct rs_ndjson_feed *feed, struct rs_json *json, size_t most)
{
    for (; most > 0 && rs_json_next_record(json); most--) {
        take_record(feed, json);
    }
    return most == 0;
}

int64_t rs_ndjson_feed_lines(struct rs_ndjson_feed *feed, const char *text, size_t length)
{
    struct rs_json json;
    rs_json_open_text(&json, text, length);
    rs_ndjson_feed_records(feed, &json, SIZE_MAX);
    int64_t invalid = json.damage.count + json.damage.cut_off;
    rs_json_close(&json);
    return invalid;
}

void rs_ndjson_feed_settle(struct rs_ndjson_feed *feed)
{
    memset(feed->parser->texts, 0, sizeof feed->parser->texts);
    RS_VEC_FOR (owner, &feed->owners.all) {
        struct rs_rank *rank = owner->rank;
        rs_rank_drop_superseded(rank);
        /* A process may destroy its last communicator and later make another. */
        if (rank->exit_ns != RS_NO_TIME && rank->alive_ns > rank->exit_ns + RS_SECOND) {
            rank->exit_ns = RS_NO_TIME;
        }
    }
}

/*
 * An export describes each rank, and ends it with its heartbeat, one rank after another. If the last rank lacks the
 * heartbeat that the first has, the file was cut, and the rank's silence means nothing.
 */
static void note_cut_export(const struct rs_owners *owners, struct rs_document *document)
{
    if (owners->all.count < 2) {
        return;
    }
    const struct rs_owner *last = &owners->all.items[owners->all.count - 1];
    struct rs_rank *rank = last->rank;
    if (last->is_declared && rank->alive_ns == RS_NO_TIME && rank->exit_ns == RS_NO_TIME &&
        owners->all.items[0].rank->alive_ns != RS_NO_TIME) {
        RS_VEC_PUSH(&rank->gaps, (struct rs_gap){rs_rank_op_span(rank).last_ns, RS_NO_TIME, RS_UNKNOWN, RS_GAP_DAMAGE});
        rs_job_note(document->job, RS_NOTE_DOUBT, "%s ends part of the way through rank %d", document->path,
                    rank->who.rank);
    }
}

static bool read_records(struct rs_document *document, struct rs_error *error)
{
    struct rs_ndjson_feed *feed = rs_ndjson_feed_new(document->job);
    struct rs_json json;
    rs_json_open(&json, document->input);
    rs_ndjson_feed_records(feed, &json, SIZE_MAX);
    rs_ndjson_feed_settle(feed);
    note_cut_export(&feed->owners, document);
    rs_ndjson_feed_free(feed);
    return rs_finish_json_lines(&json, document, error);
}

/* One of our types with a key that goes with it, or an operation that leaves its type unsaid. */
static bool is_ours(struct rs_json *json)
{
    int type = RS_UNKNOWN;
    bool has_our_key = false;
    bool has_op = false;
    bool has_time = false;
    RS_JSON_FOR_KEYS (key, json) {
        has_op |= RS_JSON_IS(key, "op");
        has_time |= RS_JSON_IS(key, "start_ns") || RS_JSON_IS(key, "enqueue_ns");
        has_our_key |= RS_JSON_IS(key, "rank") || RS_JSON_IS(key, "rank_source") || RS_JSON_IS(key, "comm") || has_op;
        if (RS_JSON_IS(key, "type")) {
            type = rs_record_read_type(json);
        }
    }
    return type == RS_UNKNOWN ? has_op && has_time : type != RS_RECORD_FOREIGN && has_our_key;
}

static bool recognises_records(const char *head, size_t length)
{
    return rs_some_json_line(head, length, is_ours);
}

const struct rs_reader rs_reader_ndjson = {.name = "ndjson", .recognises = recognises_records, .read = read_records};
