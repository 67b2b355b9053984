#include "read/follow/file.h"

#include "base/hash.h"
#include "read/input.h"
#include "read/load/formats.h"
#include "read/ndjson/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define SAMPLE_BYTES ((size_t)(4 * RS_KIB))
#define OPS_AT_A_TIME 16384
/* The newest segment may have only just begun, so the one before it is needed as well. */
#define SEGMENTS_WORTH_READING 2

/* The quota may delete a segment at any moment, which is no trouble. */
static int open_or_note(const struct rs_live_file *file, struct rs_live_window *window)
{
    int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno != ENOENT) {
        rs_job_note(&window->job, RS_NOTE_DOUBT, "cannot read %s: %s", file->path, strerror(errno));
    }
    return fd;
}

static void keep_sample(struct rs_live_file *file, const char *bytes, size_t length, int64_t offset)
{
    size_t skipped = length - RS_MIN(length, SAMPLE_BYTES);
    file->sample = (struct rs_live_sample){offset + (int64_t)skipped, length - skipped,
                                           rs_hash_bytes(bytes + skipped, length - skipped)};
}

static bool holds_sample(const char *path, struct rs_live_sample sample)
{
    int fd = sample.length > 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0) {
        return false;
    }
    char bytes[SAMPLE_BYTES];
    ssize_t got = pread(fd, bytes, sample.length, sample.offset);
    close(fd);
    return got == (ssize_t)sample.length && rs_hash_bytes(bytes, sample.length) == sample.hash;
}

bool rs_live_file_move(struct rs_live_file *file, const char *path)
{
    if (!holds_sample(path, file->sample)) {
        return false;
    }
    free(file->path);
    file->path = rs_format("%s", path);
    if (file->rsc != NULL) {
        rs_rsc_move(file->rsc, path);
    }
    return true;
}

static bool advance(struct rs_live_file *file, size_t enough, struct rs_live_window *window)
{
    struct rs_error error;
    if (rs_rsc_advance(file->rsc, RS_NO_TIME, enough, &window->job, &error)) {
        return true;
    }
    if (access(file->path, F_OK) == 0) {
        rs_job_note(&window->job, RS_NOTE_DOUBT, "%s", error.message);
    }
    return false;
}

static bool says_whose(const struct rs_rank *rank)
{
    return rank->segment != RS_UNKNOWN;
}

static void open_rsc(struct rs_live_file *file, struct rs_live_window *window)
{
    file->rsc = rs_rsc_open(file->path, RS_NO_TIME);
    advance(file, 0, window);
}

/* A plain file may have grown into a known format since its head was read, and must not be taken for one of these. */
static bool is_ours_but_encoded(const char *path, const char *raw_head, size_t raw_length)
{
    struct rs_error ignored;
    struct rs_input *input = rs_input_open(path, &ignored);
    if (input == NULL) {
        return false;
    }
    size_t length = 0;
    const char *head = rs_input_head(input, &length);
    const struct rs_format *format = rs_format_of_content(head, length);
    bool is_utf16 = format != NULL && format->reader == &rs_reader_ndjson && memchr(raw_head, '\0', raw_length) != NULL;
    bool is_packed = format != NULL && format->is_ours && rs_input_compression(input) != RS_COMPRESSION_NONE;
    rs_input_close(input);
    return is_utf16 || is_packed;
}

void rs_live_file_identify(struct rs_live_file *file, struct rs_live_window *window)
{
    if (file->is_ignored || file->rsc != NULL || file->lines != NULL || file->size == file->read_size) {
        return;
    }
    int fd = open_or_note(file, window);
    if (fd < 0) {
        return;
    }
    char *head = rs_alloc(RS_INPUT_HEAD_BYTES + 1, 1);
    ssize_t got = read(fd, head, RS_INPUT_HEAD_BYTES);
    size_t length = RS_MAX(got, 0);
    close(fd);
    keep_sample(file, head, length, 0);
    /* Past any byte-order mark. */
    size_t first_brace = strcspn(head, "{");
    if (rs_reader_rsc.recognises(head, length)) {
        open_rsc(file, window);
    } else if (rs_reader_ndjson.recognises(head + first_brace, length - first_brace)) {
        file->lines = rs_live_lines_new(file->path);
    } else {
        file->is_encoded = is_ours_but_encoded(file->path, head, length);
        file->is_ignored = length == RS_INPUT_HEAD_BYTES;
        file->read_size = file->size;
    }
    free(head);
}

/* How far the file is behind the newest segment of its process. One of an earlier run is endlessly far. */
static int32_t segments_behind(const struct rs_live_file *file, struct rs_live_window *window)
{
    int32_t behind = INT32_MAX;
    for (size_t i = 0; i < rs_rsc_rank_count(file->rsc); i++) {
        const struct rs_rank *rank = rs_rsc_rank(file->rsc, i);
        if (!says_whose(rank)) {
            return 0;
        }
        const struct rs_live_process *process = rs_live_window_admit(window, rs_live_process_key(rank), rank);
        behind = process != NULL ? RS_MIN(behind, process->segment - rank->segment) : behind;
    }
    return rs_rsc_rank_count(file->rsc) > 0 ? behind : 0;
}

void rs_live_file_announce(struct rs_live_file *file, struct rs_live_window *window)
{
    if (file->rsc != NULL) {
        segments_behind(file, window);
    }
}

static void read_rsc(struct rs_live_file *file, struct rs_live_window *window)
{
    bool more = true;
    while (more && advance(file, OPS_AT_A_TIME, window)) {
        more = rs_rsc_has_more(file->rsc);
        for (size_t i = 0; i < rs_rsc_rank_count(file->rsc); i++) {
            struct rs_rank *rank = rs_rsc_rank(file->rsc, i);
            if (!more) {
                rs_rsc_add_in_flight(file->rsc, i, rank);
            }
            if (says_whose(rank) || rank->ops.count > 0) {
                rs_live_window_take(window, rs_live_process_key(rank), rank, true);
            }
        }
    }
    if (rs_rsc_rank_count(file->rsc) > 0) {
        rs_live_window_learn(window, rs_live_process_key(rs_rsc_rank(file->rsc, 0)), rs_rsc_setting(file->rsc));
    }
    file->read_size = file->size;
}

static void read_lines(struct rs_live_file *file, struct rs_live_window *window)
{
    int fd = open_or_note(file, window);
    if (fd < 0) {
        return;
    }
    char *buffer = rs_alloc(RS_LIVE_READ_BYTES, 1);
    while (file->read_size < file->size) {
        ssize_t got = pread(fd, buffer, RS_MIN(RS_LIVE_READ_BYTES, file->size - file->read_size), file->read_size);
        if (got <= 0) {
            break;
        }
        keep_sample(file, buffer, (size_t)got, file->read_size);
        rs_live_lines_take(file->lines, buffer, (size_t)got, window);
        file->read_size += got;
    }
    free(buffer);
    close(fd);
}

void rs_live_file_read(struct rs_live_file *file, struct rs_live_window *window)
{
    bool has_grown = file->size > file->read_size;
    if (file->is_encoded) {
        rs_job_note(&window->job, RS_NOTE_DOUBT, "%s: left out, as a compressed or UTF-16 file cannot be followed",
                    file->path);
        rs_live_file_ignore(file);
    } else if (file->lines != NULL && has_grown) {
        read_lines(file, window);
    } else if (file->rsc != NULL) {
        int32_t behind = segments_behind(file, window);
        bool is_history = behind >= SEGMENTS_WORTH_READING;
        if (has_grown && (!is_history || window->options.on_batch != NULL)) {
            read_rsc(file, window);
        }
        /* A process of an earlier run may still be writing. */
        if (is_history && (behind != INT32_MAX || window->options.on_batch == NULL)) {
            rs_live_file_ignore(file);
        }
    }
}

void rs_live_file_ignore(struct rs_live_file *file)
{
    rs_rsc_close(file->rsc);
    if (file->lines != NULL) {
        rs_live_lines_free(file->lines);
    }
    file->rsc = NULL;
    file->lines = NULL;
    file->is_encoded = false;
    file->is_ignored = true;
}
