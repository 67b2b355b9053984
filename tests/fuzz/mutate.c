#include "mutate.h"

#include "base/hash.h"
#include "format/records.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_COPY 1024
#define KEY_BYTES 8
#define NANOSECOND_DIGITS 19
#define MICROSECOND_DIGITS 16
#define LONGEST_TOKEN 64
#define LARGEST_NUDGE_BITS 40
#define ONE_OF(mutation, array) (array)[below(mutation, RS_COUNT_OF(array))]

static const int64_t limits[] = {
    0, 1, 2, UINT8_MAX, RS_MAX_RANKS, INT32_MAX, UINT32_MAX, RS_MAX_BYTES, RS_MAX_TIME / RS_US, RS_MAX_TIME, INT64_MAX,
};
static const char *const odd_numbers[] = {
    "-1", "-9223372036854775808", "18446744073709551615", "1e308", "0.001", "NaN", "null"};
static const char *const odd_texts[] = {
    "", "\\u001b[2J", "\\n", "=1+1", "%s%n", "\\ud800", "\xff", "send", "recv", "barrier", "broadcast", "all_to_all",
};

struct mutation {
    char *data;
    size_t size;
    size_t capacity;
    uint64_t state;
};

struct range {
    size_t at;
    size_t length;
};

static size_t below(struct mutation *mutation, size_t limit)
{
    mutation->state = rs_hash_mix(mutation->state, limit);
    return limit > 0 ? (mutation->state >> 16) % limit : 0;
}

static struct range find_run(const struct mutation *mutation, size_t from, int (*belongs)(int character))
{
    const unsigned char *data = (const unsigned char *)mutation->data;
    while (from < mutation->size && !belongs(data[from])) {
        from++;
    }
    if (from == mutation->size) {
        return (struct range){from, 0};
    }
    size_t end = from;
    while (end < mutation->size && belongs(data[end])) {
        end++;
    }
    while (from > 0 && belongs(data[from - 1])) {
        from--;
    }
    return (struct range){from, end - from};
}

static int is_in_word(int character)
{
    return isalnum(character) || character == '_';
}

static int is_in_line(int character)
{
    return character != '\n';
}

static struct range any_run(struct mutation *mutation, int (*belongs)(int character))
{
    return find_run(mutation, below(mutation, mutation->size), belongs);
}

static bool replace(struct mutation *mutation, struct range range, const void *text, size_t length)
{
    if (mutation->size - range.length + length > mutation->capacity) {
        return false;
    }
    char *place = mutation->data + range.at;
    memmove(place + length, place + range.length, mutation->size - range.at - range.length);
    memcpy(place, text, length);
    mutation->size += length - range.length;
    return true;
}

static char *copy_of(const struct mutation *mutation, struct range range, char *room, size_t size)
{
    snprintf(room, size, "%.*s", (int)range.length, mutation->data + range.at);
    return room;
}

/* Sometimes wherever it stands from there on, with the key before it, since ranks must agree to be believed. */
static void replace_token(struct mutation *mutation, struct range range, const char *text)
{
    size_t key_bytes = below(mutation, 2) ? RS_MIN(range.at, KEY_BYTES) : 0;
    char sought[LONGEST_TOKEN];
    size_t length = key_bytes + range.length;
    if (range.length == 0 || length > sizeof sought || below(mutation, 3) > 0) {
        replace(mutation, range, text, strlen(text));
        return;
    }
    memcpy(sought, mutation->data + range.at - key_bytes, length);
    const char *found = NULL;
    for (size_t at = 0; (found = memmem(mutation->data + at, mutation->size - at, sought, length)) != NULL;) {
        range.at = found - mutation->data + key_bytes;
        if (!replace(mutation, range, text, strlen(text))) {
            return;
        }
        at = range.at + strlen(text);
    }
}

static void make_number_odd(struct mutation *mutation)
{
    struct range number = any_run(mutation, isdigit);
    replace_token(mutation, number, ONE_OF(mutation, odd_numbers));
}

static void put_number_at_limit(struct mutation *mutation)
{
    char text[LONGEST_TOKEN];
    int64_t value = ONE_OF(mutation, limits);
    value -= (int64_t)below(mutation, 2);
    snprintf(text, sizeof text, "%" PRId64, below(mutation, 4) == 0 ? -value : value);
    replace_token(mutation, any_run(mutation, isdigit), text);
}

static void nudge_number(struct mutation *mutation)
{
    char text[LONGEST_TOKEN];
    struct range number = any_run(mutation, isdigit);
    uint64_t value = strtoull(copy_of(mutation, number, text, sizeof text), NULL, 10);
    uint64_t step = UINT64_C(1) << below(mutation, RS_MIN(2 * number.length, LARGEST_NUDGE_BITS));
    snprintf(text, sizeof text, "%" PRId64, (int64_t)(below(mutation, 2) ? value + step : value - step));
    replace_token(mutation, number, text);
}

/* Moves all Unix times before or after a place towards the limit, so that they stay in order and durations get huge. */
static void stretch_time(struct mutation *mutation)
{
    char text[LONGEST_TOKEN];
    bool moves_later = below(mutation, 2);
    size_t place = below(mutation, mutation->size);
    struct range number = find_run(mutation, moves_later ? place : 0, isdigit);
    for (; number.length > 0 && (moves_later || number.at < place);
         number = find_run(mutation, number.at + number.length, isdigit)) {
        if (number.length != NANOSECOND_DIGITS && number.length != MICROSECOND_DIGITS) {
            continue;
        }
        int64_t limit = RS_MAX_TIME / (number.length == MICROSECOND_DIGITS ? RS_US : 1);
        int64_t near_now = limit / 5 * 2;
        uint64_t value = strtoull(copy_of(mutation, number, text, sizeof text), NULL, 10);
        value += moves_later ? limit - near_now : -limit - near_now / 10 * 9;
        size_t length = snprintf(text, sizeof text, "%" PRId64, (int64_t)value);
        number.length = replace(mutation, number, text, length) ? length : number.length;
    }
}

static void change_word(struct mutation *mutation)
{
    char other[LONGEST_TOKEN];
    copy_of(mutation, any_run(mutation, is_in_word), other, sizeof other);
    struct range word = any_run(mutation, is_in_word);
    replace_token(mutation, word, below(mutation, 2) ? other : ONE_OF(mutation, odd_texts));
}

static void drop_line(struct mutation *mutation)
{
    replace(mutation, any_run(mutation, is_in_line), "", 0);
}

static void copy_line(struct mutation *mutation)
{
    char line[LONGEST_COPY];
    struct range from = any_run(mutation, is_in_line);
    size_t length = RS_MIN(from.length, sizeof line - 1);
    memcpy(line, mutation->data + from.at, length);
    line[length] = '\n';
    replace(mutation, (struct range){any_run(mutation, is_in_line).at}, line, length + 1);
}

/* A number of all ones, be it a varint or one of fixed width. */
static void saturate_bytes(struct mutation *mutation)
{
    static const char ones[] = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x7f";
    size_t length = 1 + below(mutation, strlen(ones));
    size_t at = below(mutation, mutation->size);
    size_t replaced = below(mutation, 2) ? 1 : length;
    replace(mutation, (struct range){at, RS_MIN(replaced, mutation->size - at)}, ones + strlen(ones) - length, length);
}

static void change_byte(struct mutation *mutation)
{
    char byte = (char)below(mutation, UINT8_MAX + 1);
    replace(mutation, (struct range){below(mutation, mutation->size), mutation->size > 0}, &byte, 1);
}

size_t rs_fuzz_mutate(char *data, size_t size, size_t capacity, uint64_t seed)
{
    static void (*const changes[])(struct mutation *) = {
        put_number_at_limit, put_number_at_limit, put_number_at_limit, make_number_odd, nudge_number,   nudge_number,
        stretch_time,        change_word,         drop_line,           copy_line,       saturate_bytes, change_byte,
    };
    struct mutation mutation = {data, size, capacity, seed};
    ONE_OF(&mutation, changes)(&mutation);
    return mutation.size;
}
