#include "source/file.h"

#include "base/hash.h"
#include "base/intern.h"
#include "format/rsc/block.h"
#include "read/input.h"
#include "read/ndjson/reader.h"
#include "source/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define SAMPLE_BYTES ((size_t)RS_KIB)

/* Negative, with errno set, on failure. */
static ssize_t read_at(const char *path, char *bytes, size_t length, int64_t offset)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t got = fd >= 0 ? pread(fd, bytes, length, offset) : -1;
    int cause = errno;
    if (fd >= 0) {
        close(fd);
    }
    errno = cause;
    return got;
}

static void keep_sample(struct rs_open_file *file, const char *bytes, size_t length, int64_t offset)
{
    size_t skipped = length - RS_MIN(length, SAMPLE_BYTES);
    file->sample = (struct rs_file_sample){offset + (int64_t)skipped, length - skipped,
                                           rs_hash_bytes(bytes + skipped, length - skipped)};
}

bool rs_file_move(struct rs_open_file *file, const char *path)
{
    char bytes[SAMPLE_BYTES];
    struct rs_file_sample sample = file->sample;
    if (sample.length == 0 || read_at(path, bytes, sample.length, sample.offset) != (ssize_t)sample.length ||
        rs_hash_bytes(bytes, sample.length) != sample.hash) {
        return false;
    }
    if (file->rsc != NULL) {
        rs_rsc_move(file->rsc, path);
    }
    return true;
}

void rs_file_ignore(struct rs_open_file *file)
{
    rs_rsc_close(file->rsc);
    rs_lines_free(file->lines);
    file->rsc = NULL;
    file->lines = NULL;
    file->is_ignored = true;
    RS_VEC_FOR (piece, &file->origin->pieces) {
        (*piece)->has_unread = false;
    }
}

static void update_piece(struct rs_piece *piece, const struct rs_rsc_file *rsc)
{
    struct rs_rsc_contents contents = rs_rsc_contents(rsc, piece->index);
    rs_span_join(&piece->span, contents.span);
    rs_span_cover(&piece->span, rs_span_is_empty(contents.span) ? piece->rank->who.began_ns : RS_NO_TIME);
    piece->op_count = contents.op_count;
    piece->op_count_is_estimated = contents.op_count_is_estimated;
    piece->has_unread = contents.has_unread;
    rs_rank_free(piece->in_flight);
    piece->in_flight = rs_rank_new();
    /* In mid-file the list names operations that have finished since. */
    if (!rs_rsc_has_more(rsc)) {
        rs_rsc_add_in_flight(rsc, piece->index, piece->in_flight);
    }
    if (piece->in_flight->ops.count == 0) {
        rs_rank_free(piece->in_flight);
        piece->in_flight = NULL;
    }
}

static void update_pieces(struct rs_open_file *file, const struct rs_file_options *options)
{
    if (file->rsc != NULL && !options->follows && !rs_rsc_has_more(file->rsc)) {
        rs_rsc_finish(file->rsc, &file->origin->job);
    }
    rs_origin_update(file->origin);
    for (size_t i = 0; file->rsc != NULL && i < file->origin->pieces.count; i++) {
        update_piece(file->origin->pieces.items[i], file->rsc);
    }
}

static void open_rsc(struct rs_open_file *file)
{
    file->origin->format = rs_format_named("rsc");
    file->rsc = rs_rsc_open(file->listed.path, &file->origin->job);
}

/* The usual trace is known without the much longer head that other formats need. */
static bool begins_with_a_block(struct rs_open_file *file, const struct rs_file_options *options)
{
    char bytes[SAMPLE_BYTES];
    struct rs_block_head head;
    ssize_t got = read_at(file->listed.path, bytes, options->follows ? sizeof bytes : sizeof head, 0);
    keep_sample(file, bytes, RS_MAX(got, 0), 0);
    return got >= (ssize_t)sizeof head && rs_block_read_head(bytes, &head);
}

static bool is_utf16(const struct rs_open_file *file)
{
    char bytes[SAMPLE_BYTES];
    ssize_t got = read_at(file->listed.path, bytes, sizeof bytes, 0);
    return got > 0 && memchr(bytes, '\0', got) != NULL;
}

/* A short file of no known format may yet grow into one. */
static void open_growing(struct rs_open_file *file, bool is_compressed)
{
    const struct rs_format *format = file->origin->format;
    bool is_ndjson = format != NULL && format->reader == &rs_reader_ndjson;
    if (is_ndjson && !is_compressed && !is_utf16(file)) {
        file->lines = rs_lines_new(file->origin);
        file->read_size = 0;
    } else {
        file->is_encoded = format != NULL && format->is_ours && (is_compressed || is_ndjson);
        file->is_ignored = file->is_encoded || file->listed.size >= RS_INPUT_HEAD_BYTES;
    }
}

static bool read_whole(struct rs_open_file *file, struct rs_input *input, const struct rs_file_options *options,
                       struct rs_error *error)
{
    struct rs_document document = {rs_intern(rs_file_name(&file->listed)), input, &options->read, &file->origin->job};
    bool is_read = file->origin->format->reader->read(&document, error);
    if (document.is_foreign) {
        file->origin->format = NULL;
    }
    return rs_input_is_bomb(input) ? rs_fail(error, "%s: %s", document.path, rs_input_problem(input)) : is_read;
}

static bool open_by_content(struct rs_open_file *file, struct rs_input *input, const struct rs_file_options *options,
                            struct rs_error *error)
{
    size_t length = 0;
    const char *head = rs_input_head(input, &length);
    const struct rs_format *format = rs_format_of_content(head, length);
    format = options->follows && rs_is_log(format) ? NULL : format;
    bool is_compressed = rs_input_compression(input) != RS_COMPRESSION_NONE;
    file->is_empty = length == 0;
    file->origin->format = format;
    file->unread = format == NULL ? rs_unread_format_of(head, length) : NULL;
    if (options->progress != NULL) {
        rs_input_count_into(input, &options->progress->done);
    }
    if (format != NULL && format->reader == &rs_reader_rsc && file->listed.size != RS_UNKNOWN && !is_compressed) {
        open_rsc(file);
    } else if (options->follows) {
        open_growing(file, is_compressed);
    } else if (format == NULL && file->unread == NULL && rs_input_is_archive(input)) {
        return rs_archive_read(file, input, options, rs_file_update, error);
    } else if (format == NULL) {
        const char *problem = rs_input_problem(input);
        return problem == NULL || rs_fail(error, "%s: %s", rs_file_name(&file->listed), problem);
    } else if (options->only == NULL || format == options->only) {
        return read_whole(file, input, options, error);
    }
    return true;
}

static bool open_file(struct rs_open_file *file, const struct rs_file_options *options, struct rs_error *error)
{
    file->read_size = file->listed.size;
    if (file->listed.size > 0 && begins_with_a_block(file, options)) {
        open_rsc(file);
        return true;
    }
    struct rs_input *input = file->input != NULL ? file->input : rs_input_open(file->listed.path, error);
    bool is_open = input != NULL && open_by_content(file, input, options, error);
    file->input = NULL;
    rs_input_close(input);
    return is_open;
}

static bool read_lines(struct rs_open_file *file, struct rs_error *error)
{
    char *buffer = rs_realloc(NULL, RS_LINES_READ_BYTES, 1);
    ssize_t got = 1;
    while (got > 0 && file->read_size < file->listed.size) {
        size_t length = RS_MIN(RS_LINES_READ_BYTES, file->listed.size - file->read_size);
        if ((got = read_at(file->listed.path, buffer, length, file->read_size)) > 0) {
            keep_sample(file, buffer, (size_t)got, file->read_size);
            rs_lines_take(file->lines, buffer, (size_t)got);
            file->read_size += got;
        }
    }
    bool is_read = got >= 0 || rs_fail_errno(error, "cannot read %s", file->listed.path);
    free(buffer);
    rs_lines_settle(file->lines);
    return is_read;
}

static bool scan(struct rs_open_file *file, const struct rs_file_options *options, struct rs_error *error)
{
    file->read_size = file->listed.size;
    if (options->progress != NULL) {
        options->progress->done += file->listed.size;
    }
    return options->skims && !file->is_selected ? rs_rsc_skim(file->rsc, file->listed.size, error)
                                                : rs_rsc_scan(file->rsc, error);
}

static bool read_news(struct rs_open_file *file, const struct rs_file_options *options, struct rs_error *error)
{
    const struct rs_origin *origin = file->origin;
    if (file->rsc == NULL && file->lines == NULL && !open_file(file, options, error)) {
        return false;
    }
    if (origin->format == NULL || (options->only != NULL && origin->format != options->only)) {
        return true;
    }
    if ((file->rsc != NULL && !scan(file, options, error)) || (file->lines != NULL && !read_lines(file, error))) {
        return false;
    }
    update_pieces(file, options);
    return options->follows || origin->pieces.count > 0 || !rs_records_are_empty(&origin->job.records) ||
           rs_fail(error, "%s: it holds no rank", rs_file_name(&file->listed));
}

void rs_file_update(struct rs_open_file *file, const struct rs_file_options *options)
{
    struct rs_error error;
    if (read_news(file, options, &error)) {
        return;
    }
    /* The quota may delete a followed segment at any moment, which is no trouble. */
    file->failure = !options->follows || access(file->listed.path, F_OK) == 0 ? rs_intern(error.message) : NULL;
    if (!options->follows) {
        rs_file_ignore(file);
        rs_origin_clear(file->origin);
    }
}

/*
 * A follower scans all of a segment that it reads, since any communicator may come into use again. It counts the time
 * back from the last operation, so that a hung job shows what led up to the hang.
 */
static bool select_recent(struct rs_open_file *file, struct rs_span wanted, struct rs_error *error)
{
    if (rs_rsc_has_more(file->rsc) && !rs_rsc_scan(file->rsc, error)) {
        return false;
    }
    const struct rs_piece *piece = file->origin->pieces.items[0];
    int64_t last_op_ns = rs_rsc_contents(file->rsc, 0).span.last_ns;
    if (wanted.first_ns != RS_NO_TIME && last_op_ns != RS_NO_TIME &&
        piece->span.last_ns > RS_MAX(wanted.first_ns, last_op_ns)) {
        wanted.first_ns = last_op_ns - RS_MIN(piece->span.last_ns - wanted.first_ns, RS_MAX_TIME);
    }
    return rs_rsc_select(file->rsc, file->listed.size, wanted, error);
}

void rs_file_select(struct rs_open_file *file, struct rs_span wanted, const struct rs_file_options *options)
{
    struct rs_error error;
    file->is_selected = true;
    if (!(options->follows ? select_recent(file, wanted, &error)
                           : rs_rsc_select(file->rsc, file->listed.size, wanted, &error))) {
        rs_job_note(&file->origin->job, RS_NOTE_DOUBT, "%s", error.message);
    }
    update_pieces(file, options);
}
