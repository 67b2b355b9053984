/*
 * Patterns for messages, in the manner of scanf. {seq} reads a number into that field of rs_log_line, and {handle:x} a
 * hexadecimal one; a negative or huge number leaves it unknown. {name} reads a text as far as the literal that follows,
 * or else one word, and * skips as far. Each part after a | is optional, and is looked for further on in the line.
 */
#pragma once

#include "format/kinds.h"

#include <string.h>

#define RS_PATTERN_MAX_TOKENS 24
#define RS_LOG_CAPTURE_BYTES 1024

struct rs_slice {
    const char *begin;
    const char *end;
};

/* A literal, and what is read after it. */
struct rs_pattern_token {
    const char *literal;
    uint8_t length;
    bool begins_part;
    bool skips;
    bool is_hex;
    const struct rs_kind_field *field; /* or NULL */
};

struct rs_pattern {
    struct rs_pattern_token tokens[RS_PATTERN_MAX_TOKENS];
    size_t count;
    size_t anchor; /* the token with the longest literal that is not optional */
};

/* A record whose texts lie in `bytes`, so it must not be copied. */
struct rs_log_capture {
    struct rs_log_line record;
    size_t used;
    char bytes[RS_LOG_CAPTURE_BYTES];
};

/* The source must outlive the pattern. */
void rs_pattern_compile(struct rs_pattern *pattern, const char *source);
/* Matches at the start of `text`, and gives where the required part ends. On failure, NULL, with nothing captured. */
const char *rs_pattern_match(const struct rs_pattern *pattern, struct rs_slice text, struct rs_log_capture *capture);
/* The same for a pattern whose anchor is at `anchor` in the line. It gives all that the required part covers. */
struct rs_slice rs_pattern_match_around(const struct rs_pattern *pattern, struct rs_slice line, const char *anchor,
                                        struct rs_log_capture *capture);

void rs_log_capture_clear(struct rs_log_capture *capture);
/* A copy of as much as fits, which lasts as long as the capture. */
const char *rs_log_capture_text(struct rs_log_capture *capture, struct rs_slice text);

static inline size_t rs_slice_length(struct rs_slice slice)
{
    return (size_t)(slice.end - slice.begin);
}

static inline const char *rs_slice_find(struct rs_slice slice, const char *text)
{
    return memmem(slice.begin, rs_slice_length(slice), text, strlen(text));
}

static inline bool rs_slice_starts_with(struct rs_slice slice, const char *text)
{
    return rs_slice_length(slice) >= strlen(text) && memcmp(slice.begin, text, strlen(text)) == 0;
}

static inline bool rs_is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* Whether it can be part of a name of a host, an operation or an exception. */
static inline bool rs_is_word_character(char character)
{
    return rs_is_digit(character) || (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
           character == '_' || character == '.' || character == '-';
}

/* Where the word that ends at `end` begins. */
static inline const char *rs_word_begin(const char *limit, const char *end)
{
    while (end > limit && rs_is_word_character(end[-1])) {
        end--;
    }
    return end;
}

static inline const char *rs_word_end(const char *begin, const char *limit)
{
    while (begin < limit && rs_is_word_character(*begin)) {
        begin++;
    }
    return begin;
}
