/*
 * Numbers and strings inside a block. A number of n bytes (1 to 8) has n-1 zero bits, a one bit, then 7n bits of
 * value, least significant first; a zero byte is followed by all 64 bits. The first byte gives the length, so
 * decoding is one load and no loop.
 */
#pragma once

#include "base/out.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian and is copied as it lies");

#define RS_WIRE_MAX_NUMBER 9
#define RS_WIRE_BITS_PER_BYTE 7

static inline uint64_t rs_zigzag(int64_t value)
{
    return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

static inline int64_t rs_unzigzag(uint64_t value)
{
    return (int64_t)((value >> 1) ^ -(value & 1));
}

/* Differences wrap, so that any pair of values survives the round trip. */
static inline int64_t rs_wrapping_sub(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

static inline int64_t rs_wrapping_add(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

/* Needs RS_WIRE_MAX_NUMBER bytes of room, and returns the end of what it wrote. */
static inline char *rs_wire_write(char *to, uint64_t value)
{
    unsigned length = (63 - __builtin_clzll(value | 1)) / RS_WIRE_BITS_PER_BYTE + 1;
    if (RS_UNLIKELY(length > sizeof value)) {
        *to = 0;
        memcpy(to + 1, &value, sizeof value);
        return to + RS_WIRE_MAX_NUMBER;
    }
    value = (value << 1 | 1) << (length - 1);
    memcpy(to, &value, sizeof value);
    return to + length;
}

static inline void rs_wire_put(struct rs_out *out, uint64_t value)
{
    char *room = rs_out_reserve(out, RS_WIRE_MAX_NUMBER);
    if (room != NULL) {
        out->length += rs_wire_write(room, value) - room;
    }
}

static inline void rs_wire_put_signed(struct rs_out *out, int64_t value)
{
    rs_wire_put(out, rs_zigzag(value));
}

/* The length with the terminator, or 0 for NULL; then the bytes, terminator included. */
static inline void rs_wire_put_text(struct rs_out *out, const char *text)
{
    size_t length = text == NULL ? 0 : strlen(text) + 1;
    rs_wire_put(out, length);
    rs_put_bytes(out, text, length);
}

/* Reading past the end gives zeros and sets `broken`, so callers check once. */
struct rs_wire {
    const char *at;
    const char *end;
    bool broken;
};

static inline uint64_t rs_wire_get(struct rs_wire *wire)
{
    char padded[RS_WIRE_MAX_NUMBER];
    const char *from = wire->at;
    size_t left = wire->end - wire->at;
    if (RS_UNLIKELY(left < sizeof padded)) {
        memset(padded, 0, sizeof padded);
        from = memcpy(padded, wire->at, left);
    }
    uint64_t word = 0;
    memcpy(&word, from, sizeof word);
    unsigned length = __builtin_ctzll(word | 1U << 8) + 1;
    if (RS_UNLIKELY(length > left)) {
        wire->broken = true;
        return 0;
    }
    wire->at += length;
    if (RS_UNLIKELY(length == RS_WIRE_MAX_NUMBER)) {
        memcpy(&word, from + 1, sizeof word);
        return word;
    }
    return word << (64 - 8 * length) >> (64 - RS_WIRE_BITS_PER_BYTE * length);
}

static inline int64_t rs_wire_get_signed(struct rs_wire *wire)
{
    return rs_unzigzag(rs_wire_get(wire));
}

/* Returns `value` if it is in range, and otherwise marks the input as broken. */
static inline int64_t rs_wire_check(struct rs_wire *wire, int64_t value, int64_t least, int64_t most)
{
    if (RS_UNLIKELY(value < least || value > most)) {
        wire->broken = true;
        return least;
    }
    return value;
}

/* Points into the input. */
static inline const char *rs_wire_get_text(struct rs_wire *wire)
{
    uint64_t length = rs_wire_get(wire);
    if (length == 0) {
        return NULL;
    }
    if (length > (uint64_t)(wire->end - wire->at) || wire->at[length - 1] != '\0') {
        wire->broken = true;
        return NULL;
    }
    wire->at += length;
    return wire->at - length;
}
