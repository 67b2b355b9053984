/*
 * The targets of the input formats. An input is a folder of files, with FILE_BREAK between them. It goes to `why`, and
 * if it loads, to one more command that its hash chooses, so a fault in an analysis or a writer is found as well.
 */
#include "../sandbox.h"
#include "base/crc32c.h"
#include "base/intern.h"
#include "base/text.h"
#include "cli/command.h"
#include "format/bundle.h"
#include "format/rsc/block.h"
#include "read/json/json.h"

#include <stdio.h>
#include <sys/stat.h>

#define FILE_BREAK "\n--next file--\n"
#define MAX_FILES 16
#define RSC_MARKER "\x89RSC"

typedef void repair(char *data, size_t size);
typedef void output_check(const struct rs_out *printed);

static void is_printable(const struct rs_out *printed)
{
    for (size_t i = 0; i < printed->length; i++) {
        RS_FUZZ_CHECK((unsigned char)printed->data[i] >= ' ' || strchr("\r\n", printed->data[i]) != NULL);
    }
}

static void is_json(const struct rs_out *printed)
{
    struct rs_json json;
    is_printable(printed);
    rs_json_open_text(&json, printed->length > 0 ? printed->data : "", printed->length);
    while (rs_json_next_record(&json)) {
        rs_json_skip(&json);
    }
    RS_FUZZ_CHECK(json.damage.count == 0 && !json.damage.cut_off);
    rs_json_close(&json);
}

static const struct use {
    const char *line;
    output_check *check;
    const char *sequel; /* reads what was written */
} uses[] = {
    {"why --hang-after 1ms --min-loss 0 --window-ops 8 in", is_printable},
    {"why --ranks 0,2-3 --since +1ms in", is_printable},
    {"stats --by op,comm,size,rank in", is_printable},
    {"stats --json --until -1ms in", is_json},
    {"export --format ndjson in", is_json},
    {"export --format csv in", is_printable},
    {"export --format chrome --compute in", is_json},
    {"export --format perfetto in"},
    {"export --format rsc -o out in", NULL, "stats out"},
    {"links in", is_printable},
    {"diff in/rank0 in", is_printable},
    {"diff --json in in", is_json},
    {"report -o - in"},
    {"bundle -o out in", NULL, "stats out"},
};

static void write_files(char *data, size_t size, repair *mend)
{
    rs_sandbox_enter();
    rs_sandbox_remove("in");
    rs_sandbox_remove("out");
    RS_FUZZ_CHECK(mkdir("in", S_IRWXU) == 0);
    char *end = data + size;
    for (int i = 0; i < MAX_FILES && data <= end; i++) {
        char *stop = memmem(data, end - data, FILE_BREAK, strlen(FILE_BREAK));
        size_t length = (stop != NULL ? stop : end) - data;
        if (mend != NULL) {
            mend(data, length);
        }
        rs_sandbox_write(rs_intern_format("in/rank%d", i), data, length);
        data += length + (stop != NULL ? strlen(FILE_BREAK) : 1);
    }
}

static bool succeeds(const char *line, output_check *check)
{
    struct rs_out printed = {0};
    int status = rs_sandbox_command(line, &printed);
    if (check != NULL) {
        check(&printed);
    }
    rs_out_free(&printed);
    return status != RS_EXIT_FAILURE;
}

/* Gives whether the input loaded. */
static bool use_files(char *data, size_t size, repair *mend)
{
    const struct use *use = &uses[rs_crc32c(data, size) % RS_COUNT_OF(uses)];
    write_files(data, size, mend);
    if (!succeeds("why --json in", is_json)) {
        return false;
    }
    if (succeeds(use->line, use->check) && use->sequel != NULL) {
        RS_FUZZ_CHECK(succeeds(use->sequel, is_printable));
    }
    return true;
}

/* A block reaches to the next marker, so that bytes may be added and taken. One whose checksum is 0 stays broken. */
static void mend_blocks(char *data, size_t size)
{
    struct rs_block_head head;
    char *end = data + size;
    while ((data = memmem(data, end - data, RSC_MARKER, strlen(RSC_MARKER))) != NULL &&
           (size_t)(end - data) >= sizeof head) {
        char *payload = data + sizeof head;
        char *next = memmem(payload, end - payload, RSC_MARKER, strlen(RSC_MARKER));
        memcpy(&head, data, sizeof head);
        if (head.head_crc != 0) {
            head.length = (uint32_t)((next != NULL ? next : end) - payload);
            head.payload_crc = rs_crc32c(payload, head.length);
            head.head_crc = rs_crc32c(&head, offsetof(struct rs_block_head, head_crc));
            memcpy(data, &head, sizeof head);
        }
        data = payload;
    }
}

static void mend_archive(char *data, size_t size)
{
    for (size_t at = 0; at + RS_TAR_BLOCK <= size; at += RS_TAR_BLOCK) {
        struct rs_tar_head *head = (struct rs_tar_head *)(data + at);
        if (memcmp(head->magic, RS_TAR_MAGIC, strlen(RS_TAR_MAGIC)) == 0) {
            snprintf(head->checksum, sizeof head->checksum, "%06o", rs_tar_checksum(head));
        }
    }
}

void rs_fuzz_kineto(char *data, size_t size)
{
    if (use_files(data, size, NULL)) {
        succeeds("annotate -o out/annotated in", is_printable);
    }
}

void rs_fuzz_rsc(char *data, size_t size)
{
    use_files(data, size, mend_blocks);
}

void rs_fuzz_bundle(char *data, size_t size)
{
    use_files(data, size, mend_archive);
}

void rs_fuzz_archive(char *data, size_t size)
{
    use_files(data, size, mend_archive);
}

/* These differ only in their seeds. */
#define PLAIN_TARGET(name)                       \
    void rs_fuzz_##name(char *data, size_t size) \
    {                                            \
        use_files(data, size, NULL);             \
    }

PLAIN_TARGET(pickle)
PLAIN_TARGET(ndjson)
PLAIN_TARGET(inspector)
PLAIN_TARGET(comma)
PLAIN_TARGET(log)
PLAIN_TARGET(nsight)
PLAIN_TARGET(rocprof)
