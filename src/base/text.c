#include "base/text.h"

#include <ctype.h>

#define LONGEST_COMPARED 63

size_t rs_utf8_length(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80) {
        return 1;
    }
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4) {
        return 0;
    }
    size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
    }
    bool overlong = (bytes[0] == 0xe0 && bytes[1] < 0xa0) || (bytes[0] == 0xf0 && bytes[1] < 0x90);
    bool surrogate = bytes[0] == 0xed && bytes[1] >= 0xa0;
    bool past_unicode = bytes[0] == 0xf4 && bytes[1] >= 0x90;
    return overlong || surrogate || past_unicode ? 0 : length;
}

bool rs_steers_terminal(const char *character, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)character;
    if (length == 1) {
        return bytes[0] < ' ' || bytes[0] == 0x7f;
    }
    if (length == 2) {
        return bytes[0] == 0xc2 && bytes[1] < 0xa0;
    }
    bool overrides = bytes[1] == 0x80 && bytes[2] >= 0xa8 && bytes[2] <= 0xae;
    bool isolates = bytes[1] == 0x81 && bytes[2] >= 0xa6 && bytes[2] <= 0xa9;
    return bytes[0] == 0xe2 && (overrides || isolates);
}

void rs_put_printable(struct rs_out *out, const char *text)
{
    while (*text != '\0') {
        size_t length = rs_utf8_length(text);
        if (length == 0 || rs_steers_terminal(text, length)) {
            rs_put_char(out, '?');
        } else {
            rs_put_bytes(out, text, length);
        }
        text += RS_MAX(length, 1);
    }
}

void rs_put_valid_utf8(struct rs_out *out, const char *text)
{
    while (*text != '\0') {
        size_t length = rs_utf8_length(text);
        rs_put_bytes(out, length > 0 ? text : "?", RS_MAX(length, 1));
        text += RS_MAX(length, 1);
    }
}

size_t rs_text_width(const char *text)
{
    size_t width = 0;
    for (; *text != '\0'; width++) {
        size_t length = rs_utf8_length(text);
        text += RS_MAX(length, 1);
    }
    return width;
}

size_t rs_fitting_length(const char *text, int columns)
{
    size_t length = 0;
    for (int used = 0; used < columns && text[length] != '\0'; used++) {
        length += RS_MAX(rs_utf8_length(text + length), 1);
    }
    return length;
}

void rs_text_copy(char *to, size_t size, const char *text)
{
    size_t length = text == NULL ? 0 : strnlen(text, size - 1);
    if (length > 0) {
        memcpy(to, text, length);
    }
    to[length] = '\0';
}

bool rs_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool rs_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

static size_t edit_distance(const char *a, const char *b, size_t b_length)
{
    size_t row[LONGEST_COMPARED + 1];
    for (size_t j = 0; j <= b_length; j++) {
        row[j] = j;
    }
    for (; *a != '\0'; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            size_t shifted = RS_MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = RS_MIN(replaced, shifted);
        }
    }
    return row[b_length];
}

bool rs_looks_like(const char *typed, const char *name)
{
    size_t length = strlen(name);
    size_t slips_allowed = length <= 3 ? 1 : 2;
    return length <= LONGEST_COMPARED && edit_distance(typed, name, length) <= slips_allowed;
}
