#include "read/log/pattern.h"

#include <assert.h>

#define MAX_TEXT_BYTES 200
/* How far apart two literals of one message can be, and a message's start from its anchor. */
#define MAX_GAP_BYTES 512
#define DECIMAL 10
#define HEXADECIMAL 16

static const struct rs_kind_field *field_named(const char *name, size_t length)
{
    RS_FOR_FIELDS (field, &rs_kinds[RS_KIND_log_line]) {
        if (strlen(field->key) == length && memcmp(field->key, name, length) == 0) {
            return field;
        }
    }
    assert(!"a pattern names a field that rs_log_line lacks");
    return NULL;
}

void rs_pattern_compile(struct rs_pattern *pattern, const char *source)
{
    *pattern = (struct rs_pattern){0};
    bool is_optional = false;
    while (*source != '\0') {
        assert(pattern->count < RS_PATTERN_MAX_TOKENS);
        struct rs_pattern_token *token = &pattern->tokens[pattern->count++];
        token->begins_part = *source == '|';
        is_optional |= token->begins_part;
        token->literal = source + token->begins_part;
        token->length = (uint8_t)strcspn(token->literal, "{*|");
        source = token->literal + token->length;
        token->skips = *source == '*';
        source += token->skips;
        if (!token->skips && *source == '{') {
            size_t length = strcspn(source + 1, ":}");
            token->field = field_named(source + 1, length);
            token->is_hex = source[1 + length] == ':';
            source = strchr(source, '}') + 1;
        }
        if (!is_optional && token->length > pattern->tokens[pattern->anchor].length) {
            pattern->anchor = pattern->count - 1;
        }
    }
}

void rs_log_capture_clear(struct rs_log_capture *capture)
{
    static _Thread_local struct rs_log_line blank;
    if (blank.ns != RS_NO_TIME) {
        blank = RS_BLANK(log_line);
    }
    capture->record = blank;
    capture->used = 0;
}

const char *rs_log_capture_text(struct rs_log_capture *capture, struct rs_slice text)
{
    size_t length = RS_MIN(rs_slice_length(text), MAX_TEXT_BYTES);
    if (length == 0 || capture->used + length >= sizeof capture->bytes) {
        return NULL;
    }
    char *copy = memcpy(capture->bytes + capture->used, text.begin, length);
    copy[length] = '\0';
    capture->used += length + 1;
    return copy;
}

static int digit_value(char character, int base)
{
    if (rs_is_digit(character)) {
        return character - '0';
    }
    return base == HEXADECIMAL && character >= 'a' && character <= 'f' ? character - 'a' + DECIMAL : -1;
}

static const char *read_number(struct rs_slice text, int base, int64_t *number)
{
    bool is_negative = text.begin < text.end && *text.begin == '-';
    const char *first = text.begin + is_negative;
    const char *at = first;
    int64_t value = 0;
    for (int digit = 0; at < text.end && (digit = digit_value(*at, base)) >= 0; at++) {
        value = value >= 0 && value < RS_MAX_BYTES ? value * base + digit : RS_UNKNOWN;
    }
    *number = is_negative || value >= RS_MAX_BYTES ? RS_UNKNOWN : value;
    return at > first ? at : NULL;
}

static bool has_literal(const struct rs_pattern_token *token, const char *at, const char *end)
{
    return end - at >= token->length && memcmp(at, token->literal, token->length) == 0;
}

/* Literals are near, so this is quicker than memmem(), which first builds a table. */
static const char *find_literal(const struct rs_pattern_token *token, const char *at, const char *end)
{
    const char *last = at + RS_MIN(end - at, MAX_GAP_BYTES);
    while ((at = memchr(at, token->literal[0], (size_t)(last - at))) != NULL && !has_literal(token, at, end)) {
        at++;
    }
    return at;
}

/* What a token read, held back until its whole part has matched. */
struct value {
    struct rs_slice text;
    int64_t number;
};

static const char *read_value(const struct rs_pattern_token *token, const struct rs_pattern_token *next,
                              struct rs_slice text, struct value *value)
{
    if (token->field != NULL && !rs_field_is_text(token->field)) {
        return read_number(text, token->is_hex ? HEXADECIMAL : DECIMAL, &value->number);
    }
    if (token->field == NULL && !token->skips) {
        return text.begin;
    }
    const char *end = next != NULL ? find_literal(next, text.begin, text.end) : rs_word_end(text.begin, text.end);
    value->text = (struct rs_slice){text.begin, end};
    return end;
}

static const char *match_part(const struct rs_pattern_token *tokens, size_t count, struct rs_slice text,
                              struct rs_log_capture *capture)
{
    struct value values[RS_PATTERN_MAX_TOKENS];
    for (size_t i = 0; i < count; i++) {
        if (!has_literal(&tokens[i], text.begin, text.end)) {
            return NULL;
        }
        text.begin += tokens[i].length;
        text.begin = read_value(&tokens[i], i + 1 < count ? &tokens[i + 1] : NULL, text, &values[i]);
        if (text.begin == NULL) {
            return NULL;
        }
    }
    for (size_t i = 0; i < count; i++) {
        const struct rs_kind_field *field = tokens[i].field;
        if (field != NULL && rs_field_is_text(field)) {
            rs_field_set_text(field, &capture->record, rs_log_capture_text(capture, values[i].text));
        } else if (field != NULL) {
            rs_field_set_number(field, &capture->record, values[i].number);
        }
    }
    return text.begin;
}

static size_t part_length(const struct rs_pattern *pattern, size_t first)
{
    size_t end = first + 1;
    while (end < pattern->count && !pattern->tokens[end].begins_part) {
        end++;
    }
    return end - first;
}

const char *rs_pattern_match(const struct rs_pattern *pattern, struct rs_slice text, struct rs_log_capture *capture)
{
    size_t count = part_length(pattern, 0);
    const char *end = match_part(pattern->tokens, count, text, capture);
    for (size_t first = count; end != NULL && first < pattern->count; first += count) {
        count = part_length(pattern, first);
        const char *at = find_literal(&pattern->tokens[first], end, text.end);
        if (at != NULL) {
            match_part(&pattern->tokens[first], count, (struct rs_slice){at, text.end}, capture);
        }
    }
    return end;
}

/* The last place before `at` where the token's literal stands, or NULL. An empty one stands at the start of a word. */
static const char *find_back(const struct rs_pattern_token *token, struct rs_slice line, const char *at)
{
    if (token->length == 0) {
        return rs_word_begin(line.begin, at);
    }
    const char *limit = at - RS_MIN(at - line.begin, MAX_GAP_BYTES);
    const char *end = at;
    while ((at = memrchr(limit, token->literal[0], (size_t)(at - limit))) != NULL && !has_literal(token, at, end)) {
    }
    return at;
}

struct rs_slice rs_pattern_match_around(const struct rs_pattern *pattern, struct rs_slice line, const char *anchor,
                                        struct rs_log_capture *capture)
{
    const char *begin = anchor;
    for (size_t i = pattern->anchor; begin != NULL && i-- > 0;) {
        begin = find_back(&pattern->tokens[i], line, begin);
    }
    const char *end = begin != NULL ? rs_pattern_match(pattern, (struct rs_slice){begin, line.end}, capture) : NULL;
    return (struct rs_slice){end != NULL ? begin : NULL, end};
}
