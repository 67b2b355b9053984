/* The scanner's window on its input. Private to this folder. */
#pragma once

#include "read/json/json.h"

/* Zeroed bytes after the window's end, so that a vector may be loaded from anywhere in it. */
#define RS_JSON_PADDING 128

extern const char rs_json_cut_off[];

/* Reads more, keeping all from the cursor on. The window may move. Gives false if there is no more. */
bool rs_json_refill(struct rs_json *json);
/* Makes `length` bytes at the cursor available, unless the input ends first. */
void rs_json_want(struct rs_json *json, size_t length);
char rs_json_skip_space(struct rs_json *json);
/* Fails for `cause`, or as cut off if the cursor is at the end. */
bool rs_json_unexpected(struct rs_json *json, const char *cause);

/* Each consumes the token at the cursor. The first is for a string that has escapes or runs past the window. */
bool rs_json_scan_awkward_string(struct rs_json *json, struct rs_json_text *text);
void rs_json_skip_number(struct rs_json *json);
/* Gives false, and consumes nothing, if the word is not there. */
bool rs_json_take_word(struct rs_json *json, const char *word);

/* Moves to the next token and gives its first byte; NUL at the end. */
static inline char rs_json_token(struct rs_json *json)
{
    json->at = rs_json_after_space(json->at);
    return RS_LIKELY((unsigned char)*json->at > ' ') ? *json->at : rs_json_skip_space(json);
}

extern const uint8_t rs_json_type_by_first_byte[UINT8_MAX + 1];

static inline enum rs_json_type rs_json_next_type(struct rs_json *json)
{
    return rs_json_failed(json) ? RS_JSON_NONE : rs_json_type_by_first_byte[(uint8_t)rs_json_token(json)];
}

/* Consumes the string at the cursor. */
static inline bool rs_json_scan_string(struct rs_json *json, struct rs_json_text *text)
{
    const char *special = rs_json_find_special(json->at + 1);
    if (RS_UNLIKELY(*special != '"')) {
        return rs_json_scan_awkward_string(json, text);
    }
    *text = (struct rs_json_text){json->at + 1, (size_t)(special - json->at - 1)};
    json->at = special + 1;
    return true;
}

/* Whether the next value has this type. If not, it is skipped. */
static inline bool rs_json_expect(struct rs_json *json, enum rs_json_type type)
{
    if (RS_LIKELY(rs_json_next_type(json) == type)) {
        json->value_due = false;
        return true;
    }
    rs_json_skip(json);
    return false;
}
