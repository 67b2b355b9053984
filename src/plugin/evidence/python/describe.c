#include "plugin/evidence/python/describe.h"

#include "plugin/evidence/python/line_table.h"

/* Of a longer name or path, the end is kept. */
#define LONGEST_TEXT 300
#define MOST_CODE_UNITS (1 << 28)

/* A string's state, from its field `kind` on. */
#define KIND_BITS 7U
#define IS_COMPACT 8U
#define IS_ASCII 16U

/* A string or a bytes object, of which the head is fetched first and then the items. */
struct array {
    uint64_t address;
    const char *head;
    const char *items; /* NULL if it is not what it should be */
    size_t count;
    size_t width;
};

struct code {
    const char *head;
    struct array name;
    struct array file;
    struct array line_table;
};

static size_t code_bytes(const struct rs_python_offsets *at)
{
    return RS_MAX(at->line_table, at->copies) + sizeof(uint64_t);
}

static struct array want_head(struct rs_memory *memory, uint64_t address, size_t bytes)
{
    return (struct array){address, rs_memory_want(memory, address, bytes)};
}

static void want_heads(const struct rs_python *python, struct rs_memory *memory, struct code *code)
{
    const struct rs_python_offsets *at = &python->at;
    bool is_code = rs_u64_at(code->head, at->type) == python->code_type;
    code->name = want_head(memory, is_code ? rs_u64_at(code->head, at->name) : 0, at->ascii_data);
    code->file = want_head(memory, is_code ? rs_u64_at(code->head, at->file) : 0, at->ascii_data);
    code->line_table = want_head(memory, is_code ? rs_u64_at(code->head, at->line_table) : 0, at->bytes_data);
}

static void want_characters(const struct rs_python *python, struct rs_memory *memory, struct array *string)
{
    const struct rs_python_offsets *at = &python->at;
    int kind_shift = python->is_free_threaded && python->minor >= 14 ? 8 : 2;
    uint32_t state = (uint32_t)rs_i32_at(string->head, at->string_state) >> kind_shift;
    string->width = state & KIND_BITS;
    if (rs_u64_at(string->head, at->type) != python->string_type || !(state & IS_COMPACT) ||
        __builtin_popcountl(string->width) != 1) {
        return;
    }
    size_t longer_head = python->minor < 12 ? 24 : 16;
    uint64_t data = string->address + at->ascii_data + (state & IS_ASCII ? 0 : longer_head);
    uint64_t length = rs_u64_at(string->head, at->string_length);
    string->count = RS_MIN(length, LONGEST_TEXT);
    string->items =
        rs_memory_want(memory, data + (length - string->count) * string->width, string->count * string->width);
}

static void want_bytes(const struct rs_python *python, struct rs_memory *memory, struct array *bytes)
{
    if (rs_u64_at(bytes->head, python->at.type) == python->bytes_type) {
        bytes->count = RS_MIN(rs_u64_at(bytes->head, python->at.bytes_length), (uint64_t)RS_LONGEST_READ);
        bytes->items = rs_memory_want(memory, bytes->address + python->at.bytes_data, bytes->count);
    }
}

/* As UTF-8. A control character, or what stands for an undecodable byte in a path, becomes a question mark. */
static size_t encode(uint32_t point, char *to)
{
    if (point < 0x7f) {
        *to = (char)(point >= ' ' ? point : '?');
        return 1;
    }
    if (point < 0xa0 || (point >= 0xd800 && point < 0xe000) || point > 0x10ffff) {
        *to = '?';
        return 1;
    }
    size_t length = 2 + (point >= 0x800) + (point >= 0x10000);
    for (size_t i = length - 1; i > 0; i--, point >>= 6) {
        to[i] = (char)(0x80 | (point & 0x3f));
    }
    *to = (char)(0xff00U >> length | point);
    return length;
}

static void put_string(struct rs_out *out, const struct array *string)
{
    char *to = rs_out_reserve(out, string->count * sizeof(uint32_t));
    if (to == NULL) {
        return;
    }
    for (size_t i = 0; i < string->count; i++) {
        uint32_t point = (uint8_t)string->items[i];
        if (string->width > 1) {
            point = 0;
            memcpy(&point, string->items + i * string->width, string->width);
        }
        to += encode(point, to);
    }
    out->length = to - out->data;
}

/* In code units. It is -1 in a frame that has yet to start. */
static int64_t instruction_of(const struct rs_python *python, struct rs_memory *memory, const struct rs_frame *frame,
                              const struct code *code)
{
    if (python->minor < 11) {
        return (int64_t)frame->instruction / (python->minor == 9 ? RS_CODE_UNIT_BYTES : 1);
    }
    uint64_t bytecode = frame->code + python->at.bytecode;
    if (frame->copy_index > 0) {
        /* The array of copies begins with its length. */
        uint64_t place = rs_u64_at(code->head, python->at.copies) + (1 + (uint64_t)frame->copy_index) * sizeof place;
        bytecode = rs_u64_at(rs_memory_read(memory, place, sizeof place), 0);
    }
    return (int64_t)(frame->instruction - bytecode) / RS_CODE_UNIT_BYTES;
}

static int64_t line_of(const struct rs_python *python, const struct code *code, int64_t instruction)
{
    if (code->line_table.items == NULL || instruction < -1 || instruction > MOST_CODE_UNITS) {
        return RS_NO_LINE;
    }
    const uint8_t *bytes = (const uint8_t *)code->line_table.items;
    struct rs_line_table table = {bytes, bytes + code->line_table.count, rs_i32_at(code->head, python->at.first_line)};
    int64_t line = rs_line_of(python->minor, table, instruction);
    /* A table that is too long to read whole costs the line, but not the frame. */
    return line == RS_NO_LINE && code->line_table.count == RS_LONGEST_READ ? 0 : line;
}

static bool path_has(const struct code *code, const char *part)
{
    return memmem(code->file.items, code->file.count, part, strlen(part)) != NULL;
}

/* The PyTorch recorder's own frames, and the one that 3.13 puts under an __init__, whose name is also its file. */
static bool is_hidden(const struct code *code)
{
    return code->name.address == code->file.address || path_has(code, "/rankscope/_recorder/") ||
           path_has(code, "/rankscope/_startup.py");
}

/* False if the frame makes no sense. */
static bool put_frame(struct rs_out *out, const struct code *code, int64_t line)
{
    if (code->name.items == NULL || code->file.items == NULL) {
        return false;
    }
    if (is_hidden(code)) {
        return true;
    }
    put_string(out, &code->file);
    rs_put_char(out, ':');
    rs_put_int(out, line);
    rs_put(out, " in ");
    put_string(out, &code->name);
    rs_put_char(out, '\n');
    return line >= 0;
}

/* Three fetches, however deep the stack: the code objects, the heads of their parts, and the parts' contents. */
static void fetch_codes(const struct rs_python *python, struct rs_memory *memory, const struct rs_frames *frames,
                        struct code *codes)
{
    for (size_t i = 0; i < frames->count; i++) {
        codes[i].head = rs_memory_want(memory, frames->items[i].code, code_bytes(&python->at));
    }
    rs_memory_fetch(memory);
    for (size_t i = 0; i < frames->count; i++) {
        want_heads(python, memory, &codes[i]);
    }
    rs_memory_fetch(memory);
    for (size_t i = 0; i < frames->count; i++) {
        want_characters(python, memory, &codes[i].name);
        want_characters(python, memory, &codes[i].file);
        want_bytes(python, memory, &codes[i].line_table);
    }
    rs_memory_fetch(memory);
}

void rs_frames_describe(const struct rs_python *python, struct rs_memory *memory, const struct rs_frames *frames,
                        struct rs_described_frames *described)
{
    struct code codes[RS_MAX_FRAMES];
    fetch_codes(python, memory, frames, codes);
    described->text.length = 0;
    described->text.error = 0;
    described->sound_count = frames->count;
    for (size_t i = 0; i < frames->count; i++) {
        const struct rs_frame *frame = &frames->items[i];
        const struct code *code = &codes[i];
        described->starts[i] = described->text.length;
        if (frame->code != 0 &&
            !put_frame(&described->text, code, line_of(python, code, instruction_of(python, memory, frame, code)))) {
            described->sound_count = frames->count - 1 - i;
        }
    }
}
