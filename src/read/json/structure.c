/* Objects, arrays and skipping. */
#include "read/json/window.h"

/* A value that begins this near the window's end gets a fresh window before it is skimmed. */
#define SKIM_MARGIN (2 * RS_KIB)

const uint8_t rs_json_type_by_first_byte[UINT8_MAX + 1] = {
    ['{'] = RS_JSON_OBJECT, ['['] = RS_JSON_ARRAY,  ['"'] = RS_JSON_STRING,         ['t'] = RS_JSON_BOOL,
    ['f'] = RS_JSON_BOOL,   ['n'] = RS_JSON_NULL,   ['0' ... '9'] = RS_JSON_NUMBER, ['-'] = RS_JSON_NUMBER,
    ['N'] = RS_JSON_NUMBER, ['I'] = RS_JSON_NUMBER,
};

enum rs_json_type rs_json_peek(struct rs_json *json)
{
    return rs_json_next_type(json);
}

bool rs_json_at_end(struct rs_json *json)
{
    rs_json_token(json);
    return json->at == json->end;
}

static bool enter(struct rs_json *json, enum rs_json_type type, char closer)
{
    if (!rs_json_expect(json, type)) {
        return false;
    }
    if (json->depth == RS_JSON_MAX_DEPTH) {
        return rs_json_fail(json, "it is nested deeper than the limit of 128");
    }
    json->closers[json->depth++] = closer;
    json->at++;
    json->at_first = true;
    return true;
}

bool rs_json_enter_object(struct rs_json *json)
{
    return enter(json, RS_JSON_OBJECT, '}');
}

bool rs_json_enter_array(struct rs_json *json)
{
    return enter(json, RS_JSON_ARRAY, ']');
}

static inline bool next_member(struct rs_json *json, char closer)
{
    if (json->value_due) {
        rs_json_skip(json);
    }
    if (rs_json_failed(json) || json->depth == 0) {
        return false;
    }
    bool first = json->at_first;
    char token = rs_json_token(json);
    json->at_first = false;
    if (token == closer) {
        json->at++;
        json->depth--;
        return false;
    }
    if (!first && token != ',') {
        return rs_json_unexpected(json, "a comma or a closing bracket is missing");
    }
    json->at += !first;
    json->value_due = true;
    return true;
}

bool rs_json_next_item(struct rs_json *json)
{
    return next_member(json, ']');
}

bool rs_json_next_key(struct rs_json *json, struct rs_json_text *key)
{
    if (!next_member(json, '}')) {
        return false;
    }
    if (rs_json_token(json) != '"') {
        return rs_json_unexpected(json, "a key is missing");
    }
    if (!rs_json_scan_string(json, key)) {
        return false;
    }
    if (RS_UNLIKELY(*json->at != ':')) {
        /* Looking further may move the window from under the key. */
        if (key->data != json->unescaped.data) {
            json->unescaped.length = 0;
            rs_put_bytes(&json->unescaped, key->data, key->length);
            *key = (struct rs_json_text){rs_out_text(&json->unescaped), json->unescaped.length};
        }
        if (rs_json_token(json) != ':') {
            return rs_json_unexpected(json, "a colon is missing");
        }
    }
    json->at++;
    return true;
}

void rs_json_leave(struct rs_json *json)
{
    struct rs_json_text key;
    bool in_object = json->depth > 0 && json->closers[json->depth - 1] == '}';
    while (in_object ? rs_json_next_key(json, &key) : rs_json_next_item(json)) {
    }
}

struct rs_json_text rs_json_preview(struct rs_json *json)
{
    enum rs_json_type type = rs_json_next_type(json);
    if ((type != RS_JSON_OBJECT && type != RS_JSON_ARRAY) || rs_json_offset(json) < json->skim_from) {
        return (struct rs_json_text){0};
    }
    if (RS_UNLIKELY((size_t)(json->end - json->at) < RS_MIN(SKIM_MARGIN, json->read_size))) {
        rs_json_refill(json);
    }
    size_t doubt_at = 0;
    size_t length = json->skim(json->at, RS_JSON_MAX_DEPTH - json->depth, &doubt_at);
    if (length == 0) {
        json->skim_from = rs_json_offset(json) + (int64_t)doubt_at;
    }
    return (struct rs_json_text){json->at, length};
}

static void skip_container(struct rs_json *json, enum rs_json_type type)
{
    struct rs_json_text whole = rs_json_preview(json);
    if (whole.length > 0) {
        rs_json_pass(json, whole);
    } else if (type == RS_JSON_OBJECT ? rs_json_enter_object(json) : rs_json_enter_array(json)) {
        rs_json_leave(json);
    }
}

static bool take_literal(struct rs_json *json, const char *word)
{
    return rs_json_take_word(json, word) || rs_json_fail(json, "a value is not quoted");
}

void rs_json_skip(struct rs_json *json)
{
    enum rs_json_type type = rs_json_next_type(json);
    json->value_due = false;
    switch (type) {
    case RS_JSON_OBJECT:
    case RS_JSON_ARRAY:
        skip_container(json, type);
        break;
    case RS_JSON_STRING:
        rs_json_scan_string(json, &(struct rs_json_text){0});
        break;
    case RS_JSON_NUMBER:
        rs_json_skip_number(json);
        break;
    case RS_JSON_BOOL:
        take_literal(json, *json->at == 't' ? "true" : "false");
        break;
    case RS_JSON_NULL:
        take_literal(json, "null");
        break;
    case RS_JSON_NONE:
        rs_json_unexpected(json, "a value is missing or not quoted");
        break;
    }
}

bool rs_json_bool(struct rs_json *json, bool *value)
{
    if (!rs_json_expect(json, RS_JSON_BOOL)) {
        return false;
    }
    bool truth = *json->at == 't';
    if (!take_literal(json, truth ? "true" : "false")) {
        return false;
    }
    *value = truth;
    return true;
}
