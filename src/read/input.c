#include "read/input.h"

#include "base/vec.h"
#include "read/input/stage.h"
#include "read/unicode.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define HEAD_IS(stage, bytes) head_is(stage, bytes, sizeof(bytes) - 1)
#define DISCARD_BYTES (16 * RS_KIB)

struct rs_input {
    struct rs_chain chain;
    struct rs_stage *top;
    size_t mark_length; /* of the byte-order mark at the start of the top stage's head */
    int64_t offset;
    enum rs_compression compression;
    struct rs_input *archive; /* that it is a member of, or NULL */
    int64_t grown_before;     /* rs_vec_grown_bytes() at opening */
    int64_t records;
};

/* A byte of content can become 70 of memory, so a limit on the content alone would let a small file take gigabytes. */
static const struct rs_limit memory_limit = {128 * RS_MIB, 100, "its records take", "times its size"};
/* A genuine record has a time of its own, which takes more than a byte however well it is packed. */
static const struct rs_limit record_limit = {1000000, 4, "it has", "records for each of its bytes"};

static bool head_is(struct rs_stage *stage, const char *bytes, size_t length)
{
    rs_stage_peek(stage);
    return stage->head_length >= length && memcmp(stage->head, bytes, length) == 0;
}

static void undo_compression(struct rs_input *input)
{
    /* pzstd begins with a skippable frame. */
    if (HEAD_IS(input->top, "\x28\xb5\x2f\xfd") || HEAD_IS(input->top, "\x50\x2a\x4d\x18")) {
        input->compression = RS_COMPRESSION_ZSTD;
        input->top = rs_stage_ahead(rs_stage_zstd(input->top));
    } else if (HEAD_IS(input->top, "\x1f\x8b")) {
        input->compression = RS_COMPRESSION_GZIP;
        input->top = rs_stage_ahead(rs_stage_gzip(input->top));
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
        input->mark_length = strlen(RS_BYTE_ORDER_MARK);
        input->top->head_taken = input->mark_length;
    }
}

static struct rs_input *stack_stages(struct rs_input *input, struct rs_stage *bottom)
{
    input->top = bottom;
    input->grown_before = rs_vec_grown_bytes();
    if (input->archive == NULL) {
        undo_compression(input);
    }
    undo_encoding(input);
    return input;
}

struct rs_input *rs_input_open(const char *path, struct rs_error *error)
{
    int fd = strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        rs_fail_errno(error, "cannot open %s", path);
        return NULL;
    }
    struct rs_input *input = rs_alloc(1, sizeof *input);
    return stack_stages(input, rs_stage_file(&input->chain, fd));
}

struct rs_input *rs_input_from_memory(const void *data, size_t length)
{
    return rs_input_from_member(NULL, data, length);
}

struct rs_input *rs_input_from_member(struct rs_input *archive, const void *data, size_t length)
{
    struct rs_input *input = rs_alloc(1, sizeof *input);
    input->archive = archive;
    return stack_stages(input, rs_stage_memory(&input->chain, data, length));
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
    *length = input->top->head_length - input->mark_length;
    return input->top->head + input->mark_length;
}

/* The input whose limits apply. */
static struct rs_input *outermost(struct rs_input *input)
{
    return input->archive != NULL ? input->archive : input;
}

static bool costs_too_much(struct rs_input *input)
{
    input = outermost(input);
    return input->compression != RS_COMPRESSION_NONE &&
           (rs_stage_refuse_bomb(input->top, rs_vec_grown_bytes() - input->grown_before, &memory_limit) ||
            rs_stage_refuse_bomb(input->top, input->records, &record_limit));
}

void rs_input_count_record(struct rs_input *input)
{
    outermost(input)->records++;
}

size_t rs_input_read(struct rs_input *input, void *buffer, size_t length)
{
    length = costs_too_much(input) ? 0 : rs_stage_read(input->top, buffer, length);
    input->offset += (int64_t)length;
    return length;
}

int64_t rs_input_skip(struct rs_input *input, int64_t length)
{
    struct rs_stage *top = input->top;
    int64_t done = RS_MIN(RS_MAX(length, 0), (int64_t)(top->head_length - top->head_taken));
    top->head_taken += (size_t)done;
    if (done < length && top->seek != NULL) {
        done += top->seek(top, length - done);
    }
    while (done < length && !top->ended) {
        char discarded[DISCARD_BYTES];
        done += (int64_t)rs_stage_read(top, discarded, (size_t)RS_MIN(length - done, DISCARD_BYTES));
    }
    input->offset += done;
    return done;
}

int64_t rs_input_offset(const struct rs_input *input)
{
    return input->offset;
}

const char *rs_input_problem(const struct rs_input *input)
{
    return input->chain.problem;
}

bool rs_input_is_bomb(const struct rs_input *input)
{
    return input->chain.is_bomb;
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
