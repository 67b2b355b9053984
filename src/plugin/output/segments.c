#include "plugin/output/segments.h"

#include "base/clock.h"
#include "base/files.h"
#include "format/control.h"
#include "format/rsc/events.h"
#include "format/rsc/rows.h"
#include "plugin/host/log.h"
#include "plugin/host/process.h"
#include "plugin/providers/function_probes.h"
#include "plugin/table/atomics.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#define SEGMENTS_IN_QUOTA 8
#define SMALLEST_QUOTA (16 * RS_KIB)
/* The check is a lookup too, so it slows down in a large job as the looks for a request do. */
#define LOOKS_PER_REMOVAL_CHECK 2
#define PATH_BYTES (PATH_MAX + sizeof rs_this_process.file_stem + 32)

void rs_segments_begin(struct rs_segments *segments)
{
    segments->quota = RS_MAX(rs_this_process.settings.max_bytes, SMALLEST_QUOTA);
    segments->segment_limit = segments->quota / SEGMENTS_IN_QUOTA;
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < (rlim_t)segments->segment_limit) {
        segments->segment_limit = (int64_t)limit.rlim_cur;
    }
    segments->file = RS_NO_DESCRIPTOR;
    segments->deleted_until_ns = RS_NO_TIME;
    for (int i = 0; i < RS_RSC_MAX_STREAMS; i++) {
        segments->unwritten[i] = RS_EMPTY_GAP(RS_GAP_WRITE_FAILED);
    }
}

static void path_of(int32_t number, char path[PATH_BYTES])
{
    snprintf(path, PATH_BYTES, "%s/%s.%04d.rsc", rs_this_process.folder, rs_this_process.file_stem, number);
}

static size_t open_place(const struct rs_segments *segments)
{
    return (size_t)(segments->next - 1) % RS_MAX_SEGMENTS;
}

static struct rs_block_head head_at(const char *block)
{
    struct rs_block_head head;
    memcpy(&head, block, sizeof head);
    return head;
}

static size_t size_at(const char *block)
{
    return sizeof(struct rs_block_head) + head_at(block).length;
}

static void delete_oldest(struct rs_segments *segments)
{
    RS_PROBE_FUNCTION();
    char path[PATH_BYTES];
    size_t place = (size_t)segments->oldest % RS_MAX_SEGMENTS;
    path_of(segments->oldest++, path);
    unlink(path);
    segments->total -= segments->sizes[place];
    segments->deleted_until_ns = RS_MAX(segments->deleted_until_ns, segments->last_ns[place]);
}

/* Writes to a removed file go on succeeding. What it held is gone, as if by the quota. */
static void close_if_removed(struct rs_segments *segments)
{
    char path[PATH_BYTES];
    path_of(segments->next - 1, path);
    segments->checked_ns = rs_monotonic_ns();
    if (access(path, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR && errno != ESTALE)) {
        return;
    }
    RS_WARN_ONCE("the trace in %s was removed while the job ran; it goes on in a new file", rs_this_process.folder);
    segments->deleted_until_ns = RS_MAX(segments->deleted_until_ns, segments->last_ns[open_place(segments)]);
    rs_descriptor_close(&segments->file);
}

static struct rs_descriptor create(const char *path)
{
    return rs_descriptor_keep(open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666));
}

static bool open_segment(struct rs_segments *segments, struct rs_error *error)
{
    RS_PROBE_FUNCTION();
    /* Room for the whole segment is made now, so that its preamble can say what is gone. */
    while (segments->oldest < segments->next && (segments->total + segments->segment_limit > segments->quota ||
                                                 segments->next - segments->oldest >= RS_MAX_SEGMENTS)) {
        delete_oldest(segments);
    }
    char path[PATH_BYTES];
    path_of(segments->next, path);
    /* Making the folder looks up each of its parents, so that waits until it is seen to be missing. */
    segments->file = create(path);
    if (segments->file.number < 0 && (errno == ENOENT || errno == ENOTDIR)) {
        if (!rs_make_folder(rs_this_process.folder, error)) {
            return false;
        }
        segments->file = create(path);
    }
    if (segments->file.number < 0) {
        return rs_fail_errno(error, "cannot create %s", path);
    }
    segments->next++;
    segments->sizes[open_place(segments)] = 0;
    segments->last_ns[open_place(segments)] = RS_NO_TIME;
    segments->needs_preamble = true;
    segments->checked_ns = rs_monotonic_ns();
    return true;
}

static bool append(struct rs_segments *segments, const char *blocks, size_t length, struct rs_error *error)
{
    int64_t *size = &segments->sizes[open_place(segments)];
    if (rs_write_all(rs_descriptor_fd(segments->file), blocks, length)) {
        *size += (int64_t)length;
        segments->total += (int64_t)length;
        return true;
    }
    rs_fail_errno(error, "cannot write to %s", rs_this_process.folder);
    close_if_removed(segments);
    /* Half a block would read as damage. If it cannot be taken back, the next write starts a new file. */
    if (ftruncate(rs_descriptor_fd(segments->file), *size) != 0) {
        rs_descriptor_close(&segments->file);
    }
    return false;
}

static void put_losses(const struct rs_segments *segments, const struct rs_out *preamble, struct rs_out *out)
{
    bool is_new = segments->sizes[open_place(segments)] == 0;
    int last_stream = -1;
    for (size_t at = 0; at < preamble->length; at += size_at(preamble->data + at)) {
        struct rs_block_head head = head_at(preamble->data + at);
        if (head.type != RS_BLOCK_IDENTITY || head.stream == last_stream) {
            continue;
        }
        last_stream = head.stream;
        if (is_new && segments->deleted_until_ns != RS_NO_TIME) {
            struct rs_gap deleted = {rs_this_process.began_ns, segments->deleted_until_ns, RS_UNKNOWN, RS_GAP_ROTATED};
            rs_rsc_put_gap(out, head.stream, &deleted);
        }
        if (segments->unwritten[head.stream].from_ns != RS_NO_TIME) {
            rs_rsc_put_gap(out, head.stream, &segments->unwritten[head.stream]);
        }
    }
}

static bool write_preamble(struct rs_segments *segments, const struct rs_out *preamble, struct rs_error *error)
{
    struct rs_out out = {0};
    rs_rsc_put_segment(&out, segments->next - 1);
    rs_put_bytes(&out, preamble->data, preamble->length);
    put_losses(segments, preamble, &out);
    bool written = out.error == 0 ? append(segments, out.data, out.length, error) : rs_fail(error, "out of memory");
    segments->preamble_bytes = segments->sizes[open_place(segments)];
    segments->needs_preamble = !written;
    segments->coder.count = 0;
    rs_out_free(&out);
    for (int i = 0; written && i < RS_RSC_MAX_STREAMS; i++) {
        segments->unwritten[i] = RS_EMPTY_GAP(RS_GAP_WRITE_FAILED);
    }
    return written;
}

static bool is_full(const struct rs_segments *segments, size_t adding)
{
    int64_t size = segments->sizes[open_place(segments)];
    return size + (int64_t)adding > segments->segment_limit && size > segments->preamble_bytes;
}

/* Leaves a segment open that has its preamble and room for a block of this size, or that holds no other. */
static bool prepare(struct rs_segments *segments, const struct rs_out *preamble, size_t block_size,
                    struct rs_error *error)
{
    if (segments->file.number >= 0 &&
        is_full(segments, block_size + (segments->needs_preamble ? preamble->length : 0))) {
        close_if_removed(segments);
        rs_descriptor_close(&segments->file);
    }
    return (rs_descriptor_is_open(segments->file) || open_segment(segments, error)) &&
           (!segments->needs_preamble || write_preamble(segments, preamble, error));
}

/* How much of `blocks` the open segment takes: at least one block. */
static size_t what_fits(struct rs_segments *segments, const char *blocks, size_t length)
{
    size_t place = open_place(segments);
    size_t taken = 0;
    do {
        segments->last_ns[place] = RS_MAX(segments->last_ns[place], head_at(blocks + taken).last_ns);
        taken += size_at(blocks + taken);
    } while (taken < length &&
             segments->sizes[place] + (int64_t)(taken + size_at(blocks + taken)) <= segments->segment_limit);
    return taken;
}

static void keep_sample(void *samples, const struct rs_kind *kind, const void *record)
{
    rs_put_bytes(samples, record, kind->size);
}

/* Samples come with their stacks spelt out, since only this thread knows which frames the open segment has. */
static bool append_coded(struct rs_segments *segments, const char *blocks, size_t length, struct rs_error *error)
{
    struct rs_out coded = {0};
    size_t copied = 0;
    for (size_t at = 0; at < length; at += size_at(blocks + at)) {
        struct rs_block_head head = head_at(blocks + at);
        if (head.type == rs_kinds[RS_KIND_sample].block_type) {
            struct rs_out samples = {0};
            rs_rsc_get_records(&head, blocks + at + sizeof head, keep_sample, &samples);
            rs_put_bytes(&coded, blocks + copied, at - copied);
            rs_rsc_put_coded_samples(&coded, &segments->coder, head.stream, (const struct rs_sample *)samples.data,
                                     samples.length / sizeof(struct rs_sample));
            rs_out_free(&samples);
            copied = at + size_at(blocks + at);
        }
    }
    if (copied == 0) {
        return append(segments, blocks, length, error);
    }
    rs_put_bytes(&coded, blocks + copied, length - copied);
    bool written =
        coded.error == 0 ? append(segments, coded.data, coded.length, error) : rs_fail(error, "out of memory");
    rs_out_free(&coded);
    return written;
}

static void count_as_lost(struct rs_segments *segments, const char *blocks, size_t length)
{
    for (size_t at = 0; at < length; at += size_at(blocks + at)) {
        struct rs_block_head head = head_at(blocks + at);
        struct rs_gap gap = {.count = head.count};
        struct rs_wire wire = {blocks + at + sizeof head, blocks + at + size_at(blocks + at)};
        bool is_gap = head.type == RS_BLOCK_GAP && rs_rsc_get_gap(&wire, &head, &gap);
        if (head.type == RS_BLOCK_OPS || is_gap) {
            rs_gap_widen(&segments->unwritten[head.stream], head.first_ns, head.last_ns, RS_MAX(gap.count, 0));
        }
    }
    segments->needs_preamble = true;
}

static bool has_exit(const struct rs_out *blocks)
{
    for (size_t at = 0; at < blocks->length; at += size_at(blocks->data + at)) {
        if (head_at(blocks->data + at).type == RS_BLOCK_EXIT) {
            return true;
        }
    }
    return false;
}

void rs_segments_write(void *context, const struct rs_chunk *chunk)
{
    RS_PROBE_FUNCTION();
    struct rs_segments *segments = context;
    struct rs_error error;
    int64_t check_every_ns = LOOKS_PER_REMOVAL_CHECK * rs_control_look_every_ns(RS_LOAD(rs_this_process.world_size));
    bool is_check_due = rs_monotonic_ns() - segments->checked_ns >= check_every_ns;
    if (segments->file.number >= 0 && (is_check_due || has_exit(&chunk->news))) {
        close_if_removed(segments);
    }
    for (size_t at = 0; at < chunk->news.length;) {
        const char *blocks = chunk->news.data + at;
        size_t left = chunk->news.length - at;
        size_t taken =
            prepare(segments, &chunk->preamble, size_at(blocks), &error) ? what_fits(segments, blocks, left) : 0;
        if (taken == 0 || !append_coded(segments, blocks, taken, &error)) {
            RS_WARN_ONCE("%s; the job goes on, and so will the trace when it can", error.message);
            count_as_lost(segments, blocks, left);
            return;
        }
        at += taken;
    }
}
