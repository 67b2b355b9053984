#include "read/input.h"

#include "base/vec.h"
#include "read/input/stage.h"
#include "read/unicode.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define HEAD_IS(stage, bytes) head_is(stage, bytes, sizeof(bytes) - 1)

struct rs_input {
    struct rs_chain chain;
    struct rs_cost cost; /* unused in a member */
    struct rs_stage *top;
    struct rs_stage *members; /* of an archive, once they are asked for; it is then the top */
    const char *head;
    size_t head_length;
    int64_t offset;
    enum rs_compression compression;
    const char *plain_path;
    int64_t grown_before; /* what of rs_vec_grown_bytes() is not this input's */
};

static bool head_is(struct rs_stage *stage, const char *bytes, size_t length)
{
    rs_stage_peek(stage, RS_INPUT_HEAD_BYTES);
    return stage->head_length >= length && memcmp(stage->head, bytes, length) == 0;
}

/* NULL unless the content is compressed. */
static struct rs_stage *decompressor_for(struct rs_stage *stage, enum rs_compression *compression)
{
    rs_stage_peek(stage, RS_INPUT_HEAD_BYTES);
    enum rs_packing packing = rs_packing_of(stage->head, stage->head_length);
    switch (packing) {
    case RS_PACKING_GZIP:
        *compression = RS_COMPRESSION_GZIP;
        return rs_stage_gzip(stage);
    case RS_PACKING_ZSTD:
        *compression = RS_COMPRESSION_ZSTD;
        return rs_stage_zstd(stage);
    case RS_PACKING_XZ:
    case RS_PACKING_BZIP2:
        *compression = RS_COMPRESSION_OTHER;
        return rs_stage_libarchive(stage, packing);
    default:
        return NULL;
    }
}

static void undo_compression(struct rs_input *input)
{
    for (struct rs_stage *stage; (stage = decompressor_for(input->top, &input->compression)) != NULL;) {
        input->top = rs_stage_ahead(stage);
    }
}

static void undo_encoding(struct rs_input *input)
{
    if (HEAD_IS(input->top, "\xff\xfe") || HEAD_IS(input->top, "{\0")) {
        input->top = rs_stage_utf16(input->top, false);
    } else if (HEAD_IS(input->top, "\xfe\xff") || HEAD_IS(input->top, "\0{")) {
        input->top = rs_stage_utf16(input->top, true);
    }
    if (HEAD_IS(input->top, RS_BYTE_ORDER_MARK)) {
        input->top->head_taken = strlen(RS_BYTE_ORDER_MARK);
    }
    input->head = input->top->head + input->top->head_taken;
    input->head_length = input->top->head_length - input->top->head_taken;
}

/* `archive` is NULL unless it is a member. */
static struct rs_input *new_input(struct rs_input *archive)
{
    struct rs_input *input = rs_alloc(1, sizeof *input);
    input->chain.cost = archive != NULL ? archive->chain.cost : &input->cost;
    input->grown_before = rs_vec_grown_bytes();
    return input;
}

static struct rs_input *decode(struct rs_input *input, struct rs_stage *bottom)
{
    input->top = bottom;
    undo_compression(input);
    undo_encoding(input);
    return input;
}

struct rs_input *rs_input_open(const char *path, struct rs_error *error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        rs_fail_errno(error, "cannot open %s", path);
        return NULL;
    }
    struct rs_input *input = new_input(NULL);
    decode(input, rs_stage_file(&input->chain, fd));
    input->plain_path = !is_stdin && input->top->below == NULL && lseek(fd, 0, SEEK_CUR) >= 0 ? path : NULL;
    return input;
}

struct rs_input *rs_input_from_memory(const void *data, size_t length)
{
    struct rs_input *input = new_input(NULL);
    return decode(input, rs_stage_memory(&input->chain, data, length));
}

struct rs_input *rs_input_from_part(struct rs_input *whole, const void *data, size_t length)
{
    struct rs_input *input = new_input(whole);
    input->grown_before = whole->grown_before;
    input->top = rs_stage_memory(&input->chain, data, length);
    undo_encoding(input);
    return input;
}

bool rs_input_is_archive(const struct rs_input *input)
{
    return rs_packing_has_members(rs_packing_of(input->head, input->head_length));
}

const char *rs_input_next_member(struct rs_input *archive)
{
    if (archive->members == NULL) {
        archive->members = rs_stage_libarchive(archive->top, rs_packing_of(archive->head, archive->head_length));
        archive->top = archive->members;
    }
    return rs_stage_next_member(archive->members);
}

/* Its reader's own memory counts against it, but of the members before it only what they left. */
struct rs_input *rs_input_open_member(struct rs_input *archive)
{
    struct rs_input *input = new_input(archive);
    input->grown_before -= archive->chain.cost->kept_bytes;
    return decode(input, rs_stage_member(&input->chain, archive->members));
}

void rs_input_keep_memory(struct rs_input *archive, int64_t bytes)
{
    archive->chain.cost->kept_bytes += bytes;
}

void rs_input_close(struct rs_input *input)
{
    if (input != NULL) {
        rs_stage_free(input->top);
        free(input);
    }
}

const char *rs_input_head(const struct rs_input *input, size_t *length)
{
    *length = input->head_length;
    return input->head;
}

void rs_input_count_record(struct rs_input *input)
{
    input->chain.cost->records++;
}

size_t rs_input_read(struct rs_input *input, void *buffer, size_t length)
{
    bool is_allowed = rs_cost_allows_records(input->chain.cost, rs_vec_grown_bytes() - input->grown_before);
    length = is_allowed ? rs_stage_read(input->top, buffer, length) : 0;
    input->offset += (int64_t)length;
    return length;
}

int64_t rs_input_skip(struct rs_input *input, int64_t length)
{
    length = rs_stage_skip(input->top, length);
    input->offset += length;
    return length;
}

const char *rs_input_plain_path(const struct rs_input *input)
{
    return input->plain_path;
}

int64_t rs_input_offset(const struct rs_input *input)
{
    return input->offset;
}

const char *rs_input_problem(const struct rs_input *input)
{
    return rs_input_is_bomb(input) ? input->chain.cost->refusal : input->chain.problem;
}

bool rs_input_is_bomb(const struct rs_input *input)
{
    return input->chain.cost->refusal != NULL;
}

enum rs_compression rs_input_compression(const struct rs_input *input)
{
    return input->compression;
}

void rs_input_count_into(struct rs_input *input, _Atomic int64_t *counter)
{
    *counter += input->chain.raw_bytes;
    input->chain.counter = counter;
}
