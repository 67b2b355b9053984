#include "read/json/window.h"

#include "base/alloc.h"
#include "read/json/skim.h"

/* Small enough to stay in the second-level cache between being read and being scanned. */
#define READ_BYTES (128 * RS_KIB)
/* A mark further back is let go, so that one huge document is still streamed. */
#define MAX_MARK_DISTANCE RS_MIB

const char rs_json_cut_off[] = "it is cut off";

static void make_window(struct rs_json *json, size_t capacity, size_t length)
{
    json->capacity = capacity;
    json->window = rs_realloc(json->window, capacity + RS_JSON_PADDING, 1);
    json->end = json->window + length;
    json->at = json->window;
    memset(json->window + length, 0, RS_JSON_PADDING);
}

void rs_json_open(struct rs_json *json, struct rs_input *input)
{
    *json = (struct rs_json){.input = input, .read_size = READ_BYTES, .skim = rs_json_best_skimmer()};
    json->window_offset = rs_input_offset(input);
    make_window(json, 0, 0);
}

void rs_json_open_text(struct rs_json *json, const char *text, size_t length)
{
    *json = (struct rs_json){.input_ended = true, .skim = rs_json_best_skimmer()};
    make_window(json, length, length);
    if (length > 0) {
        memcpy(json->window, text, length);
    }
}

void rs_json_close(struct rs_json *json)
{
    free(json->window);
    json->window = NULL;
    rs_out_free(&json->unescaped);
}

bool rs_json_refill(struct rs_json *json)
{
    if (json->input_ended) {
        return false;
    }
    if (json->end - json->at > RS_JSON_MAX_TOKEN) {
        return rs_json_fail(json, "a string or number is longer than the limit of 16 MiB");
    }
    int64_t offset = rs_json_offset(json);
    bool holds_mark = json->mark >= json->window_offset && offset - json->mark <= MAX_MARK_DISTANCE;
    int64_t kept_offset = holds_mark ? RS_MIN(json->mark, offset) : offset;
    const char *kept = json->window + (kept_offset - json->window_offset);
    size_t length = (size_t)(json->end - kept);
    if (kept != json->window) {
        memmove(json->window, kept, length);
    }
    if (length + json->read_size > json->capacity) {
        make_window(json, 2 * length + json->read_size, length);
    }
    size_t got = rs_input_read(json->input, json->window + length, json->read_size);
    json->input_ended = got < json->read_size;
    json->window_offset = kept_offset;
    json->at = json->window + (offset - kept_offset);
    json->end = json->window + length + got;
    memset(json->window + length + got, 0, RS_JSON_PADDING);
    return got > 0;
}

void rs_json_want(struct rs_json *json, size_t length)
{
    while ((size_t)(json->end - json->at) < length && rs_json_refill(json)) {
    }
}

char rs_json_skip_space(struct rs_json *json)
{
    do {
        json->at = rs_json_after_space(json->at);
    } while (json->at == json->end && rs_json_refill(json));
    return *json->at;
}

bool rs_json_take_word(struct rs_json *json, const char *word)
{
    size_t length = strlen(word);
    rs_json_want(json, length);
    if (memcmp(json->at, word, length) != 0) {
        return false;
    }
    json->at += length;
    return true;
}

bool rs_json_fail(struct rs_json *json, const char *cause)
{
    if (json->failure == NULL) {
        json->failure = cause;
        json->failure_offset = rs_json_offset(json);
    }
    return false;
}

bool rs_json_unexpected(struct rs_json *json, const char *cause)
{
    return rs_json_fail(json, json->at == json->end ? rs_json_cut_off : cause);
}
