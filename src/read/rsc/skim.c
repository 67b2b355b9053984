/* Reads only part of a file. The format has no index, but a block can be found from any offset and says its time. */
#include "read/rsc/file.h"

#include <stdio.h>

/* A file no larger than this is as quickly scanned. */
#define SMALL_FILE_BYTES (8 * RS_KIB)
/* The search stops when it is this near. */
#define NEAR_BYTES RS_KIB
/* Each step back from the end is this part of the distance so far, which bounds how far the search overshoots. */
#define STEP_ONE_IN 4
#define USUAL_BYTES_PER_OP 10
#define MOST_HEARTBEATS_WITHOUT_SAMPLES 5
#define FRAME_SCANNING_BYTES (64 * RS_KIB)

/* False if the end of the file has no time, or has another rank. */
static bool read_end(struct rs_rsc_file *file, int64_t from)
{
    struct rs_rsc_stream *stream = &file->streams.items[0];
    struct rs_blocks blocks = rs_rsc_blocks(file, from, RS_RSC_PROBE_BYTES);
    const struct rs_block_head *head = &blocks.head;
    bool has_time = false;
    bool has_other_rank = false;
    while (rs_blocks_next_intact(&blocks)) {
        has_other_rank |= head->stream != stream->number;
        if (head->type == RS_BLOCK_OPS) {
            rs_span_cover(&stream->contents.span, head->last_ns);
            has_time = true;
        } else if (head->type == RS_BLOCK_ALIVE || head->type == RS_BLOCK_EXIT) {
            has_time = rs_rsc_stream_apply(stream, head, blocks.payload);
        }
    }
    return rs_blocks_close(&blocks, &(struct rs_error){0}) && has_time && !has_other_rank;
}

/* Nothing at the end of a file says whose it is, so one that was renamed may be several files joined. */
static bool has_its_own_name(const struct rs_rsc_file *file, const struct rs_identity *who)
{
    char part[sizeof "rank-2147483648."];
    snprintf(part, sizeof part, file->is_segment ? "-%d-" : "rank%d.", file->is_segment ? who->pid : who->rank);
    return strstr(basename(file->path), part) != NULL;
}

/* A rank that no launcher numbered learns its number as it goes. */
static bool head_says_whose(const struct rs_rsc_file *file)
{
    const struct rs_identity *who = file->streams.count == 1 ? &file->streams.items[0].rank->who : NULL;
    return who != NULL && who->rank != RS_UNKNOWN && who->rank_source == RS_RANK_STATED && has_its_own_name(file, who);
}

static bool is_skimmed(const struct rs_rsc_file *file)
{
    return file->streams.count > 0 && file->streams.items[0].contents.op_count_is_estimated;
}

bool rs_rsc_skim(struct rs_rsc_file *file, int64_t size, struct rs_error *error)
{
    bool is_worth_it = is_skimmed(file) || (file->offset == 0 && size > SMALL_FILE_BYTES);
    if (is_worth_it && rs_rsc_advance(file, 0, file->job, error) && file->has_more && head_says_whose(file)) {
        struct rs_rsc_contents *contents = &file->streams.items[0].contents;
        rs_rsc_keep_end(file, size);
        for (int64_t back = RS_RSC_PROBE_BYTES; back < size - file->offset; back *= 2) {
            if (read_end(file, size - back)) {
                rs_span_cover(&contents->span, file->first_op_ns);
                contents->op_count = size / USUAL_BYTES_PER_OP;
                contents->op_count_is_estimated = true;
                return true;
            }
        }
    }
    return rs_rsc_scan(file, error);
}

/* An operation that never finished belongs to all later times too. */
static bool have_all_finished(const struct rs_rsc_file *file, const struct rs_blocks *blocks)
{
    struct rs_rank *decoded = rs_rank_new();
    bool have_finished = rs_rsc_stream_decode(&file->streams.items[0], &blocks->head, blocks->payload, decoded);
    RS_VEC_FOR (op, &decoded->ops) {
        have_finished &= op->state == RS_STATE_DONE;
    }
    rs_rank_free(decoded);
    return have_finished;
}

/*
 * The plugin writes what is in flight if that has changed, then what has finished, then a heartbeat. So reading begins
 * after a heartbeat, and before the last operations, which a long hang leaves far from the end.
 */
static int64_t probe_segment(struct rs_blocks *blocks, int64_t since_ns)
{
    int64_t start = 0;
    while (rs_blocks_next_intact(blocks)) {
        if (blocks->head.type == RS_BLOCK_ALIVE && blocks->head.last_ns >= since_ns) {
            break;
        }
        start = blocks->head.type == RS_BLOCK_ALIVE ? blocks->offset : start;
        if (start > 0 && blocks->head.type == RS_BLOCK_OPS) {
            return start;
        }
    }
    return 0;
}

/* An export has its operations in order of time. */
static int64_t probe_export(const struct rs_rsc_file *file, struct rs_blocks *blocks, int64_t since_ns)
{
    while (file->streams.count == 1 && rs_blocks_next_intact(blocks)) {
        if (blocks->head.type == RS_BLOCK_OPS) {
            bool begins_before = blocks->head.first_ns > 0 && blocks->head.first_ns < since_ns;
            if (!begins_before || !have_all_finished(file, blocks)) {
                return 0;
            }
            return blocks->head.last_ns < since_ns ? blocks->offset : blocks->found_at;
        }
    }
    return 0;
}

/* An offset after `from`, before which nothing is wanted; or 0 if the first that it could be is too late. */
static int64_t probe(struct rs_rsc_file *file, int64_t from, int64_t since_ns)
{
    struct rs_blocks blocks = rs_rsc_blocks(file, from, RS_RSC_PROBE_BYTES);
    int64_t start = file->is_segment ? probe_segment(&blocks, since_ns) : probe_export(file, &blocks, since_ns);
    rs_blocks_close(&blocks, &(struct rs_error){0});
    return start;
}

/* An exponential search from the end, which is the part most often wanted, and then bisection. */
static int64_t find_start(struct rs_rsc_file *file, int64_t size, int64_t since_ns)
{
    int64_t low = 0;
    int64_t high = size;
    while (high - low > NEAR_BYTES && since_ns > file->first_op_ns) {
        int64_t back = RS_MAX(NEAR_BYTES, (size - high) / STEP_ONE_IN);
        int64_t at = RS_MAX(high - back, low + (high - low) / 2);
        int64_t start = probe(file, at, since_ns);
        low = RS_MAX(low, start);
        high = start > 0 ? high : at;
    }
    return low;
}

bool rs_rsc_scan_skipped(struct rs_rsc_file *file)
{
    if (file->skipped_from >= file->skipped_to) {
        return false;
    }
    struct rs_blocks blocks = rs_blocks_of_file(file->path, file->skipped_from, RS_RSC_PROBE_BYTES);
    int64_t enough = RS_MIN(2 * file->skipped_from, file->skipped_to);
    while (blocks.offset < enough && rs_blocks_next_intact(&blocks)) {
        if (blocks.head.type == RS_BLOCK_MEMBERSHIP) {
            rs_rsc_stream_apply(&file->streams.items[0], &blocks.head, blocks.payload);
        }
    }
    file->skipped_from = RS_MAX(blocks.offset, enough);
    rs_blocks_close(&blocks, &(struct rs_error){0});
    return true;
}

/* An operation names its communicator by a number, which may have been defined in the part that was skipped. */
static void find_comms_in_use(struct rs_rsc_file *file)
{
    struct rs_rsc_stream *stream = &file->streams.items[0];
    struct rs_blocks blocks = rs_rsc_blocks(file, file->skipped_to, RS_RSC_PROBE_BYTES);
    const struct rs_block_head *head = &blocks.head;
    blocks.end = file->offset;
    while (file->skipped_from < file->skipped_to && rs_blocks_next_intact(&blocks)) {
        bool has_ops = head->type == RS_BLOCK_OPS || head->type == RS_BLOCK_IN_FLIGHT;
        while (has_ops && !rs_rsc_stream_knows_comms(stream, head, blocks.payload) && rs_rsc_scan_skipped(file)) {
        }
    }
    rs_blocks_close(&blocks, &(struct rs_error){0});
}

/* When the table of the first samples from here on began, or RS_NO_TIME if no sample comes soon. */
static int64_t next_table_began(const struct rs_rsc_file *file)
{
    struct rs_blocks blocks = rs_blocks_of_file(file->path, file->offset, RS_RSC_PROBE_BYTES);
    int64_t began_ns = RS_NO_TIME;
    for (int heartbeats = 0;
         began_ns == RS_NO_TIME && heartbeats < MOST_HEARTBEATS_WITHOUT_SAMPLES && rs_blocks_next_intact(&blocks);) {
        heartbeats += blocks.head.type == RS_BLOCK_ALIVE;
        if (blocks.head.type == RS_BLOCK_CODED_SAMPLES) {
            began_ns = rs_rsc_frame_table_began(&blocks.head, blocks.payload);
        }
    }
    rs_blocks_close(&blocks, &(struct rs_error){0});
    return began_ns;
}

/* A sample names its stack by a number, which may have been defined in the last minutes of the skipped part. */
static void find_frames_in_use(struct rs_rsc_file *file)
{
    int64_t began_ns = file->is_segment && file->skipped_from < file->skipped_to ? next_table_began(file) : RS_NO_TIME;
    if (began_ns == RS_NO_TIME) {
        return;
    }
    int64_t from = find_start(file, file->skipped_to, began_ns);
    struct rs_blocks blocks = rs_blocks_of_file(file->path, RS_MAX(from, file->skipped_from), FRAME_SCANNING_BYTES);
    blocks.end = file->skipped_to;
    while (rs_blocks_next_intact(&blocks)) {
        if (blocks.head.type == RS_BLOCK_CODED_SAMPLES) {
            rs_rsc_get_coded_samples(&file->streams.items[0].frames, &blocks.head, blocks.payload, NULL);
        }
    }
    rs_blocks_close(&blocks, &(struct rs_error){0});
}

bool rs_rsc_select(struct rs_rsc_file *file, int64_t size, struct rs_span wanted, struct rs_error *error)
{
    int64_t start = file->first_open == 0 ? find_start(file, size, wanted.first_ns) : 0;
    file->until_ns = wanted.last_ns;
    if (!is_skimmed(file)) {
        RS_VEC_FOR (stream, &file->streams) {
            stream->unread_from = RS_MAX(stream->unread_from, start);
        }
        return true;
    }
    struct rs_rank *rank = file->streams.items[0].rank;
    int64_t alive_ns = rank->alive_ns;
    file->skipped_from = file->offset;
    file->skipped_to = file->offset = RS_MAX(file->offset, start);
    find_frames_in_use(file);
    bool is_scanned = rs_rsc_scan_to_limit(file, error);
    rank->alive_ns = RS_MAX(rank->alive_ns, alive_ns);
    find_comms_in_use(file);
    return is_scanned;
}
