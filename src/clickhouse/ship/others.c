#include "clickhouse/ship/others.h"

#include "analyse/align.h"
#include "base/intern.h"
#include "read/json/json.h"
#include "read/ndjson/reader.h"

/* A job being read, and a source for each of its ranks. */
struct cargo {
    struct rs_ch_shipper *shipper;
    const char *origin;
    struct rs_job job;
    RS_VEC(struct rs_ch_source *) sources;
};

/* `file_bytes` is 0 until the job has been read to its end. */
static bool ship_ranks(struct cargo *cargo, uint64_t file_bytes, struct rs_error *error)
{
    for (size_t slot = 0; slot < cargo->job.ranks.count; slot++) {
        if (slot == cargo->sources.count) {
            RS_VEC_PUSH(&cargo->sources, rs_alloc(1, sizeof(struct rs_ch_source)));
        }
        struct rs_ch_source *source = cargo->sources.items[slot];
        source->rank = cargo->job.ranks.items[slot];
        source->setting = slot == 0 ? &cargo->job : NULL;
        source->file_bytes = file_bytes;
        size_t op_count = source->rank->ops.count;
        if (file_bytes > 0 || (op_count > 0 && rs_ch_source_is_distinct(source))) {
            rs_ch_shipper_take(cargo->shipper, source, cargo->origin);
        }
        if (file_bytes > 0 && !rs_ch_shipper_hold(cargo->shipper, op_count, error)) {
            return false;
        }
    }
    return rs_ch_shipper_flush(cargo->shipper, error);
}

static void free_cargo(struct cargo *cargo)
{
    RS_VEC_FOR (source, &cargo->sources) {
        free(*source);
    }
    RS_VEC_FREE(&cargo->sources);
    rs_ch_shipper_warn_of(cargo->shipper, &cargo->job);
}

static bool stream_records(struct cargo *cargo, const struct rs_file *file, struct rs_input *input,
                           struct rs_error *error)
{
    struct rs_ndjson_feed *feed = rs_ndjson_feed_new(&cargo->job);
    struct rs_json json;
    rs_json_open(&json, input);
    bool fine = true;
    while (fine && rs_ndjson_feed_records(feed, &json, RS_CH_BATCH_OPS)) {
        fine = ship_ranks(cargo, 0, error);
    }
    rs_ndjson_feed_settle(feed);
    rs_json_note_damage(&json, &cargo->job, rs_file_name(file), "record");
    fine = fine && ship_ranks(cargo, rs_input_offset(input), error);
    rs_json_close(&json);
    rs_ndjson_feed_free(feed);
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
        struct cargo cargo = {shipper, origin};
        fine = stream_records(&cargo, file, input, error);
        free_cargo(&cargo);
        ++*found;
    } else if (file->size == RS_UNKNOWN) {
        fine = rs_fail(error, "%s: only NDJSON can be shipped from a pipe", rs_file_name(file));
    }
    rs_input_close(input);
    return fine;
}

static bool ship_runs(char *path, struct rs_ch_shipper *shipper, struct rs_error *error)
{
    struct rs_load_request request = {
        .paths = &path, .path_count = 1, .read.device_offset = RS_UNKNOWN, .prepare = rs_align};
    bool fine = true;
    for (size_t run = 1, run_count = 1; fine && run <= run_count; run++) {
        struct cargo cargo = {shipper, path};
        request.run = rs_intern_format("%zu", run);
        fine = rs_load(&request, &cargo.job, error) && ship_ranks(&cargo, 1, error);
        run_count = cargo.job.run_count;
        free_cargo(&cargo);
    }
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
