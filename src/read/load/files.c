#include "read/load/files.h"

#include "base/hash.h"
#include "base/intern.h"
#include "base/parallel.h"
#include "base/text.h"
#include "read/input.h"
#include "read/kineto/kineto.h"
#include "read/load/scan.h"

struct work {
    rs_files *files;
    const struct rs_reading *reading;
};

const char *rs_file_name(const struct rs_file *file)
{
    return strcmp(file->path, "-") == 0 ? "standard input" : file->path;
}

static void free_pieces(struct rs_file *file)
{
    RS_VEC_FOR (piece, &file->pieces) {
        rs_rank_free(piece->rank);
        RS_VEC_FREE(&piece->marks);
    }
    RS_VEC_FREE(&file->pieces);
}

static bool read_whole(struct rs_file *file, struct rs_input *input, const struct rs_read_options *options,
                       struct rs_error *error)
{
    struct rs_source source = {rs_intern(rs_file_name(file)), input, options, &file->job};
    if (!file->format->reader->read(&source, error)) {
        return false;
    }
    RS_VEC_FOR (rank, &file->job.ranks) {
        RS_VEC_PUSH(&file->pieces, (struct rs_piece){file, *rank, rs_rank_op_span(*rank), (*rank)->ops.count});
    }
    file->job.ranks.count = 0;
    return true;
}

/* A timeline that was exported into the folder looks like a PyTorch trace. */
static bool is_our_timeline(const char *head)
{
    return rs_starts_with(head, "{\"writer\":\"rankscope\"");
}

static bool read_content(struct rs_file *file, struct rs_input *input, const struct rs_reading *reading,
                         struct rs_error *error)
{
    size_t length = 0;
    const char *head = rs_input_head(input, &length);
    file->is_empty = length == 0;
    file->format = is_our_timeline(head) ? NULL : rs_format_of_content(head, length);
    if (file->format == NULL) {
        const char *problem = rs_input_problem(input);
        return problem == NULL || rs_fail(error, "%s: %s", rs_file_name(file), problem);
    }
    if (reading->only != NULL && file->format != reading->only) {
        return true;
    }
    file->is_scanned = file->format->splitting == RS_SPLIT_IN_SEGMENTS && file->size != RS_UNKNOWN &&
                       rs_input_compression(input) == RS_COMPRESSION_NONE;
    bool read = file->is_scanned ? rs_scan_file(file, error) : read_whole(file, input, reading->options, error);
    if (rs_input_is_bomb(input)) {
        return rs_fail(error, "%s: %s", rs_file_name(file), rs_input_problem(input));
    }
    bool holds_records = file->pieces.count > 0 || !rs_records_are_empty(&file->job.records);
    return read && (holds_records || rs_fail(error, "%s: it holds no rank", rs_file_name(file)));
}

static void read_file(struct rs_file *file, const struct rs_reading *reading)
{
    struct rs_error error;
    struct rs_input *input = rs_input_open(file->path, &error);
    if (input != NULL && reading->progress != NULL) {
        rs_input_count_into(input, &reading->progress->done);
    }
    if (input == NULL || !read_content(file, input, reading, &error)) {
        file->failure = rs_intern(error.message);
        free_pieces(file);
    }
    if (reading->progress != NULL && file->is_scanned) {
        reading->progress->done += RS_MAX(file->size - RS_INPUT_HEAD_BYTES, 0);
    }
    rs_input_close(input);
    RS_VEC_FOR (piece, &file->pieces) {
        struct rs_rank *rank = piece->rank;
        rank->path = file->path;
        rank->source = file->format->reader->name;
        rs_span_cover(&piece->span, RS_MAX(rank->alive_ns, rank->exit_ns));
    }
}

static void read_one(void *context, size_t index)
{
    struct work *work = context;
    read_file(&work->files->items[index], work->reading);
}

static uint64_t fingerprint_of_piece(const struct rs_piece *piece)
{
    const struct rs_rank *rank = piece->rank;
    const int64_t facts[] = {
        rank->who.rank,       rank->who.pid,       (intptr_t)rank->who.host, (intptr_t)rank->who.job,
        rank->who.attempt,    rank->who.began_ns,  rank->who.device,         rank->segment,
        piece->span.first_ns, piece->span.last_ns, (int64_t)piece->op_count,
    };
    uint64_t hash = rs_hash_bytes(facts, sizeof facts);
    RS_VEC_FOR (joined, &rank->comms) {
        hash = rs_hash_mix(rs_hash_mix(hash, (uintptr_t)joined->membership.id), joined->membership.rank);
    }
    RS_VEC_FOR (op, &rank->ops) {
        hash = rs_hash_mix(rs_hash_mix(hash, op->end_ns), op->seq);
    }
    return hash;
}

/* Such as a trace that lies beside its compressed self. */
static void drop_copies(rs_files *files)
{
    struct rs_map seen = {0};
    RS_VEC_FOR (file, files) {
        uint64_t fingerprint = 0;
        bool is_telling = false;
        RS_VEC_FOR (piece, &file->pieces) {
            fingerprint += fingerprint_of_piece(piece);
            is_telling |= !rs_span_is_empty(piece->span) || piece->rank->who.rank != RS_UNKNOWN;
        }
        file->is_copy =
            is_telling && ++*rs_map_put(&seen, (struct rs_key){(uintptr_t)file->format, fingerprint}, 0) > 1;
        if (file->is_copy) {
            free_pieces(file);
        }
    }
    rs_map_free(&seen);
}

/* A PyTorch trace that is cut off may have lost the base of its times, which another trace of the run still has. */
static void restore_time_bases(rs_files *files)
{
    struct rs_map minutes = {0};
    RS_VEC(int64_t) samples = {0};
    RS_VEC(struct rs_piece *) traces = {0};
    RS_VEC_FOR (file, files) {
        for (size_t i = 0; i < file->pieces.count && file->format->reader == &rs_reader_kineto; i++) {
            int64_t ns = (*RS_VEC_PUSH(&traces, &file->pieces.items[i]))->span.first_ns;
            if (ns != RS_NO_TIME && ++*rs_map_put(&minutes, (struct rs_key){.low = ns / RS_MINUTE}, 0) == 1) {
                RS_VEC_PUSH(&samples, ns);
            }
        }
    }
    RS_VEC_FOR (piece, &traces) {
        RS_VEC_FOR (ns, &samples) {
            if (rs_kineto_restore_base((*piece)->rank, *ns)) {
                (*piece)->span = rs_rank_op_span((*piece)->rank);
                break;
            }
        }
    }
    RS_VEC_FREE(&traces);
    RS_VEC_FREE(&samples);
    rs_map_free(&minutes);
}

void rs_files_read(rs_files *files, const struct rs_reading *reading)
{
    for (size_t i = 0; reading->progress != NULL && i < files->count; i++) {
        reading->progress->total += RS_MAX(files->items[i].size, 0);
    }
    rs_parallel_for(files->count, read_one, &(struct work){files, reading});
    if (files->count > 1) {
        restore_time_bases(files);
        drop_copies(files);
    }
}

void rs_files_free(rs_files *files)
{
    RS_VEC_FOR (file, files) {
        free_pieces(file);
        rs_job_free(&file->job);
    }
    RS_VEC_FREE(files);
}
