#include "base/json_writer.h"

#include "base/text.h"

#include <math.h>

static bool is_plain(unsigned char byte)
{
    return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\' && byte != '<';
}

static unsigned code_point(const unsigned char *bytes, size_t length)
{
    unsigned code = bytes[0] & (0xffU >> length);
    for (size_t i = 1; i < length; i++) {
        code = code << 6 | (bytes[i] & 0x3f);
    }
    return code;
}

/* Writes the character at `text`, which is not plain, and returns its length. */
static size_t put_special(struct rs_out *out, const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    size_t length = rs_utf8_length(text);
    if (length == 0) {
        rs_put(out, "\\ufffd");
        return 1;
    }
    if (*text == '"' || *text == '\\' || *text == '\n') {
        rs_put_char(out, '\\');
        rs_put_char(out, *text == '\n' ? 'n' : *text);
    } else if (length == 1 || rs_steers_terminal(text, length)) {
        rs_printf(out, "\\u%04x", code_point(bytes, length));
    } else {
        rs_put_bytes(out, text, length);
    }
    return length;
}

void rs_put_json_string(struct rs_out *out, const char *text)
{
    rs_put_char(out, '"');
    while (*text != '\0') {
        size_t plain = 0;
        while (is_plain(text[plain])) {
            plain++;
        }
        rs_put_bytes(out, text, plain);
        text += plain;
        if (*text != '\0') {
            text += put_special(out, text);
        }
    }
    rs_put_char(out, '"');
}

static void put_key(struct rs_json_writer *json, const char *key)
{
    if (json->after_value) {
        rs_put_char(json->out, ',');
    }
    if (key != NULL) {
        rs_put_json_string(json->out, key);
        rs_put_char(json->out, ':');
    }
    json->after_value = true;
}

static void begin(struct rs_json_writer *json, const char *key, char bracket)
{
    put_key(json, key);
    rs_put_char(json->out, bracket);
    json->after_value = false;
}

static void end(struct rs_json_writer *json, char bracket)
{
    rs_put_char(json->out, bracket);
    json->after_value = true;
}

void rs_json_begin_object(struct rs_json_writer *json, const char *key)
{
    begin(json, key, '{');
}

void rs_json_end_object(struct rs_json_writer *json)
{
    end(json, '}');
}

void rs_json_begin_array(struct rs_json_writer *json, const char *key)
{
    begin(json, key, '[');
}

void rs_json_end_array(struct rs_json_writer *json)
{
    end(json, ']');
}

void rs_json_put_null(struct rs_json_writer *json, const char *key)
{
    put_key(json, key);
    rs_put(json->out, "null");
}

void rs_json_put_bool(struct rs_json_writer *json, const char *key, bool value)
{
    put_key(json, key);
    rs_put(json->out, value ? "true" : "false");
}

void rs_json_put_int(struct rs_json_writer *json, const char *key, int64_t value)
{
    put_key(json, key);
    rs_put_int(json->out, value);
}

void rs_json_put_uint(struct rs_json_writer *json, const char *key, uint64_t value)
{
    put_key(json, key);
    rs_put_uint(json->out, value);
}

void rs_json_put_int_or_null(struct rs_json_writer *json, const char *key, int64_t value, int64_t unknown)
{
    if (value == unknown) {
        rs_json_put_null(json, key);
    } else {
        rs_json_put_int(json, key, value);
    }
}

void rs_json_put_decimal(struct rs_json_writer *json, const char *key, double value, int decimals)
{
    if (isfinite(value)) {
        put_key(json, key);
        rs_put_decimal(json->out, value, decimals);
    } else {
        rs_json_put_null(json, key);
    }
}

void rs_json_put_string(struct rs_json_writer *json, const char *key, const char *value)
{
    if (value != NULL) {
        put_key(json, key);
        rs_put_json_string(json->out, value);
    } else {
        rs_json_put_null(json, key);
    }
}

void rs_json_put_ints(struct rs_json_writer *json, const char *key, const int32_t *values, size_t count)
{
    rs_json_begin_array(json, key);
    for (size_t i = 0; i < count; i++) {
        rs_json_put_int(json, NULL, values[i]);
    }
    rs_json_end_array(json);
}

void rs_json_put_strings(struct rs_json_writer *json, const char *key, const char *const *values, size_t count)
{
    rs_json_begin_array(json, key);
    for (size_t i = 0; i < count; i++) {
        rs_json_put_string(json, NULL, values[i]);
    }
    rs_json_end_array(json);
}
