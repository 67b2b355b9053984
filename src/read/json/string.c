/* Strings and their escapes. */
#include "base/intern.h"
#include "read/json/window.h"
#include "read/unicode.h"

#define UNICODE_ESCAPE_BYTES 6

static bool read_unicode_escape(const char *text, uint32_t *unit)
{
    static const char digits[] = "0123456789abcdef";
    if (text[0] != '\\' || text[1] != 'u') {
        return false;
    }
    *unit = 0;
    for (int i = 2; i < UNICODE_ESCAPE_BYTES; i++) {
        const char *digit = text[i] >= '0' ? strchr(digits, text[i] | 0x20) : NULL;
        if (digit == NULL) {
            return false;
        }
        *unit = *unit << 4 | (uint32_t)(digit - digits);
    }
    return true;
}

/* Gives the bytes that the escape takes, or 0 if it is invalid. */
static size_t undo_escape(const char *text, struct rs_out *out)
{
    static const char meanings[UINT8_MAX + 1] = {
        ['"'] = '"', ['\\'] = '\\', ['/'] = '/', ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t'};
    if (meanings[(uint8_t)text[1]] != '\0') {
        rs_put_char(out, meanings[(uint8_t)text[1]]);
        return 2;
    }
    uint32_t code;
    uint32_t low;
    size_t length = UNICODE_ESCAPE_BYTES;
    if (!read_unicode_escape(text, &code)) {
        return 0;
    }
    if (rs_is_high_surrogate(code) && read_unicode_escape(text + length, &low) && rs_is_low_surrogate(low)) {
        code = rs_join_surrogates(code, low);
        length += UNICODE_ESCAPE_BYTES;
    }
    char encoded[RS_UTF8_MAX_BYTES];
    rs_put_bytes(out, encoded, rs_utf8_encode(encoded, code));
    return length;
}

static bool unescape(struct rs_json *json, struct rs_json_text *text)
{
    struct rs_out *out = &json->unescaped;
    const char *end = text->data + text->length;
    out->length = 0;
    for (const char *at = text->data; at < end;) {
        const char *special = rs_json_find_special(at);
        rs_put_bytes(out, at, (size_t)(special - at));
        size_t length = special == end ? 1 : undo_escape(special, out);
        if (length == 0) {
            return rs_json_fail(json, "a string has an invalid escape");
        }
        at = special + length;
    }
    *text = (struct rs_json_text){rs_out_text(out), out->length};
    return true;
}

bool rs_json_scan_awkward_string(struct rs_json *json, struct rs_json_text *text)
{
    bool escaped = false;
    size_t length = 1;
    for (;;) {
        const char *special = rs_json_find_special(json->at + length);
        length = (size_t)(special - json->at);
        if (*special == '"') {
            break;
        }
        if (special + (*special == '\\') == json->end) {
            if (!rs_json_refill(json)) {
                return rs_json_fail(json, rs_json_cut_off);
            }
        } else if (*special == '\\') {
            escaped = true;
            length += (unsigned char)special[1] < ' ' ? 1 : 2;
        } else {
            return rs_json_fail(json, "a string has a control character or no closing quote");
        }
    }
    struct rs_json_text found = {json->at + 1, length - 1};
    if (escaped && !unescape(json, &found)) {
        return false;
    }
    *text = found;
    json->at += length + 1;
    return true;
}

bool rs_json_string(struct rs_json *json, struct rs_json_text *text)
{
    return rs_json_expect(json, RS_JSON_STRING) && rs_json_scan_string(json, text);
}

const char *rs_json_c_string(struct rs_json *json)
{
    struct rs_json_text text;
    if (!rs_json_string(json, &text)) {
        return NULL;
    }
    if (text.data != json->unescaped.data) {
        json->unescaped.length = 0;
        rs_put_bytes(&json->unescaped, text.data, text.length);
    }
    return rs_out_text(&json->unescaped);
}

const char *rs_json_interned(struct rs_json *json)
{
    struct rs_json_text text;
    return rs_json_string(json, &text) ? rs_intern_bytes(text.data, strnlen(text.data, text.length)) : NULL;
}
