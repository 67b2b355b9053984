#include "clickhouse/ship/others.h"

#include "assemble/load.h"
#include "base/intern.h"
#include "base/parallel.h"
#include "read/json/json.h"
#include "read/ndjson/reader.h"

/* A job being read, and a piece for each of its ranks. */
struct shipment {
    struct rs_ch_shipper *shipper;
    const char *origin;
    struct rs_job job;
    RS_VEC(struct rs_ch_piece *) pieces;
};

/* `whole_job` is NULL and `file_bytes` 0 until the job has been read to its end. */
static bool ship_ranks(struct shipment *shipment, struct rs_job *whole_job, uint64_t file_bytes, struct rs_error *error)
{
    bool has_no_rank =
        whole_job != NULL && shipment->job.ranks.count == 0 && !rs_records_are_empty(&whole_job->records);
    if (has_no_rank) {
        rs_job_add_rank(&shipment->job);
    }
    for (size_t slot = 0; slot < shipment->job.ranks.count; slot++) {
        if (slot == shipment->pieces.count) {
            RS_VEC_PUSH(&shipment->pieces, rs_alloc(1, sizeof(struct rs_ch_piece)));
        }
        struct rs_ch_piece *piece = shipment->pieces.items[slot];
        piece->rank = shipment->job.ranks.items[slot];
        piece->whole_job = slot == 0 ? whole_job : NULL;
        piece->job_records = piece->whole_job != NULL ? &whole_job->records : NULL;
        piece->has_no_rank = has_no_rank;
        piece->file_bytes = file_bytes;
        size_t op_count = piece->rank->ops.count;
        if (file_bytes > 0 || (op_count > 0 && rs_ch_piece_is_distinct(piece))) {
            rs_ch_shipper_take(shipment->shipper, piece, shipment->origin);
        }
        if (file_bytes > 0 && !rs_ch_shipper_hold(shipment->shipper, op_count, error)) {
            return false;
        }
    }
    return rs_ch_shipper_flush(shipment->shipper, error);
}

static void free_shipment(struct shipment *shipment)
{
    RS_VEC_FOR (piece, &shipment->pieces) {
        free(*piece);
    }
    RS_VEC_FREE(&shipment->pieces);
    rs_ch_shipper_warn_of(shipment->shipper, &shipment->job);
}

/* Parsing takes about as long as the server does, so the next batch is parsed while the last is sent. */
struct parsing {
    struct shipment *shipment;
    struct rs_error *error;
    bool is_shipped;
    struct rs_job job;
    struct rs_ndjson_feed *feed;
    struct rs_json json;
    bool has_more;
};

static void move_news(struct rs_rank *into, struct rs_rank *from)
{
    rs_rank_copy_ops(into, from);
    rs_records_take(&into->records, &from->records);
    into->who = from->who;
    into->alive_ns = from->alive_ns;
    into->exit_ns = from->exit_ns;
    rs_rank_free_ops(from);
}

static void take_parsed(struct shipment *shipment, struct parsing *parsing)
{
    rs_ndjson_feed_settle(parsing->feed);
    for (size_t slot = 0; slot < parsing->job.ranks.count; slot++) {
        move_news(slot < shipment->job.ranks.count ? shipment->job.ranks.items[slot] : rs_job_add_rank(&shipment->job),
                  parsing->job.ranks.items[slot]);
    }
}

static void ship_or_parse(void *context, size_t task)
{
    struct parsing *parsing = context;
    if (task == 0) {
        parsing->is_shipped = ship_ranks(parsing->shipment, NULL, 0, parsing->error);
    } else {
        size_t most = parsing->shipment->shipper->options.batch_rows;
        parsing->has_more = rs_ndjson_feed_records(parsing->feed, &parsing->json, most);
    }
}

static bool stream_records(struct shipment *shipment, const struct rs_file *file, struct rs_input *input,
                           struct rs_error *error)
{
    struct parsing parsing = {shipment, error};
    parsing.feed = rs_ndjson_feed_new(&parsing.job);
    rs_json_open(&parsing.json, input);
    do {
        rs_parallel_for(2, ship_or_parse, &parsing);
        take_parsed(shipment, &parsing);
    } while (parsing.is_shipped && parsing.has_more);
    rs_json_note_damage(&parsing.json, &parsing.job, rs_file_name(file), "record");
    bool fine = parsing.is_shipped && ship_ranks(shipment, &parsing.job, rs_input_offset(input), error);
    rs_json_close(&parsing.json);
    rs_ndjson_feed_free(parsing.feed);
    rs_ch_shipper_warn_of(shipment->shipper, &parsing.job);
    return fine;
}

/* Counts the file in `found` if it is NDJSON. */
static bool ship_if_ndjson(const char *origin, const struct rs_file *file, struct rs_ch_shipper *shipper, int *found,
                           struct rs_error *error)
{
    struct rs_input *input = rs_input_open(file->path, error);
    if (input == NULL) {
        return false;
    }
    size_t length = 0;
    const char *head = rs_input_head(input, &length);
    const struct rs_format *format = rs_format_of_content(head, length);
    bool fine = true;
    if (format != NULL && format->reader == &rs_reader_ndjson) {
        struct shipment shipment = {shipper, origin};
        fine = stream_records(&shipment, file, input, error);
        free_shipment(&shipment);
        ++*found;
    } else if (file->size == RS_UNKNOWN) {
        fine = rs_fail(error, "%s: only NDJSON can be shipped from a pipe", rs_file_name(file));
    }
    rs_input_close(input);
    return fine;
}

static bool ship_runs(char *path, struct rs_ch_shipper *shipper, struct rs_error *error)
{
    struct rs_load_request request = {.paths = &path, .path_count = 1, .read = {RS_KEEP_GPU_COMPUTE, RS_UNKNOWN}};
    struct rs_assembler assembler;
    bool fine = rs_find_runs(&assembler, rs_request_files(&request), error);
    for (size_t run = 1; fine && run <= RS_MAX(assembler.runs.count, 1); run++) {
        struct shipment shipment = {shipper, path};
        request.run = rs_intern_format("%zu", run);
        fine =
            rs_load_run(&assembler, &request, &shipment.job, error) && ship_ranks(&shipment, &shipment.job, 1, error);
        free_shipment(&shipment);
    }
    rs_assembler_free(&assembler);
    return fine;
}

bool rs_ch_ship_others(char *path, const rs_files *listed, struct rs_ch_shipper *shipper, struct rs_error *error)
{
    int found = 0;
    RS_VEC_FOR (file, listed) {
        if (!ship_if_ndjson(path, file, shipper, &found, error)) {
            return false;
        }
    }
    return found > 0 || ship_runs(path, shipper, error);
}
