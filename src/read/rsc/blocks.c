#include "read/rsc/blocks.h"

#include "read/input.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define LARGEST_READ_BYTES ((size_t)(64 * RS_KIB))
#define MOST_KEPT_BYTES (256 * RS_KIB)

struct rs_blocks rs_blocks_of_file(const char *path, int64_t offset, size_t read_bytes)
{
    struct rs_blocks blocks = {.offset = offset, .end = INT64_MAX, .read_bytes = read_bytes, .path = path};
    blocks.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    blocks.failure = blocks.fd < 0 ? errno : 0;
    return blocks;
}

struct rs_blocks rs_blocks_of_input(const char *path, struct rs_input *input)
{
    return (struct rs_blocks){
        .end = INT64_MAX, .read_bytes = LARGEST_READ_BYTES, .path = path, .input = input, .fd = -1};
}

size_t rs_blocks_left_over(const struct rs_blocks *blocks)
{
    return blocks->buffer.count - blocks->used;
}

static bool keep_from(struct rs_blocks *blocks, int64_t from)
{
    struct rs_file_end *kept = blocks->kept;
    if (kept == NULL || from >= kept->size || kept->size - from > MOST_KEPT_BYTES) {
        return false;
    }
    int64_t missing = kept->size - from - (int64_t)kept->bytes.count;
    if (missing > 0) {
        RS_VEC_RESERVE(&kept->bytes, missing);
        memmove(kept->bytes.items + missing, kept->bytes.items, kept->bytes.count);
        kept->bytes.count += missing;
        kept->size = pread(blocks->fd, kept->bytes.items, missing, from) == missing ? kept->size : 0;
    }
    return kept->size > 0;
}

static ssize_t read_at(struct rs_blocks *blocks, char *into, size_t length, int64_t from)
{
    if (blocks->input != NULL) {
        return (ssize_t)rs_input_read(blocks->input, into, length);
    }
    if (!keep_from(blocks, from)) {
        return pread(blocks->fd, into, length, from);
    }
    size_t left = (size_t)(blocks->kept->size - from);
    memcpy(into, blocks->kept->bytes.items + blocks->kept->bytes.count - left, RS_MIN(length, left));
    return (ssize_t)RS_MIN(length, left);
}

static bool read_more(struct rs_blocks *blocks)
{
    size_t held = rs_blocks_left_over(blocks);
    int64_t from = blocks->offset + (int64_t)held;
    size_t wanted = RS_MIN(RS_MIN(blocks->read_bytes, LARGEST_READ_BYTES), (size_t)RS_MAX(blocks->end - from, 0));
    if (wanted == 0 || blocks->failure != 0) {
        return false;
    }
    if (blocks->used > 0) {
        memmove(blocks->buffer.items, blocks->buffer.items + blocks->used, held);
    }
    blocks->buffer.count = held;
    blocks->used = 0;
    blocks->read_bytes = 2 * wanted;
    RS_VEC_RESERVE(&blocks->buffer, wanted);
    char *room = blocks->buffer.items + held;
    ssize_t got = read_at(blocks, room, wanted, from);
    blocks->failure = got < 0 ? errno : 0;
    blocks->buffer.count += RS_MAX(got, 0);
    return got > 0;
}

static bool has_bytes(struct rs_blocks *blocks, size_t count)
{
    while (rs_blocks_left_over(blocks) < count) {
        if (!read_more(blocks)) {
            return false;
        }
    }
    return true;
}

static enum rs_block_finding found(struct rs_blocks *blocks, enum rs_block_finding finding, size_t length)
{
    blocks->used += length;
    blocks->offset += (int64_t)length;
    return finding;
}

enum rs_block_finding rs_blocks_next(struct rs_blocks *blocks)
{
    struct rs_block_head *head = &blocks->head;
    blocks->found_at = blocks->offset;
    if (!has_bytes(blocks, sizeof *head)) {
        return RS_FOUND_END;
    }
    const char *bytes = blocks->buffer.items + blocks->used;
    if (!rs_block_read_head(bytes, head)) {
        return found(blocks, RS_FOUND_NO_HEAD, rs_block_find(bytes, rs_blocks_left_over(blocks)));
    }
    if (blocks->stops_at_ops && head->type == RS_BLOCK_OPS) {
        return RS_FOUND_OPS;
    }
    if (!has_bytes(blocks, sizeof *head + head->length)) {
        return RS_FOUND_END;
    }
    blocks->payload = blocks->buffer.items + blocks->used + sizeof *head;
    /* A bad payload's length may not lead to the next block, since bytes may have been cut out of it. */
    return rs_block_payload_is_intact(head, blocks->payload)
               ? found(blocks, RS_FOUND_BLOCK, sizeof *head + head->length)
               : found(blocks, RS_FOUND_BAD_PAYLOAD, sizeof *head);
}

bool rs_blocks_next_intact(struct rs_blocks *blocks)
{
    for (enum rs_block_finding finding; (finding = rs_blocks_next(blocks)) != RS_FOUND_END;) {
        if (finding == RS_FOUND_BLOCK) {
            return true;
        }
    }
    return false;
}

bool rs_blocks_close(struct rs_blocks *blocks, struct rs_error *error)
{
    if (blocks->fd >= 0) {
        close(blocks->fd);
    }
    RS_VEC_FREE(&blocks->buffer);
    errno = blocks->failure;
    return blocks->failure == 0 || rs_fail_errno(error, "cannot read %s", blocks->path);
}
