/*
 * Numbers and strings inside a block. A number of n bytes (1 to 8) has n-1 zero bits, a one bit, then 7n bits of
 * value, least significant first; a zero byte is followed by all 64 bits. The first byte gives the length, so
 * decoding is one load and no loop.
 */
#pragma once

#include "base/out.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian and is copied as it lies");

#define RS_WIRE_MAX_NUMBER 9
/* A byte holds 7 bits. Below 64, this times a number and shifted is that number over 7. */
#define RS_WIRE_SEVENTH 37
#define RS_WIRE_SEVENTH_SHIFT 8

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
    unsigned top_bit = 63 - __builtin_clzll(value | 1);
    unsigned length = (top_bit * RS_WIRE_SEVENTH >> RS_WIRE_SEVENTH_SHIFT) + 1;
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

struct rs_wire_number {
    uint64_t value;
    size_t length; /* 0 if the input ends inside it */
};

/* For a number of up to 8 bytes, which lies at the low end of `word`. */
static inline struct rs_wire_number rs_wire_unpack(uint64_t word)
{
    static const uint64_t masks[] = {UINT64_MAX >> 56, UINT64_MAX >> 48, UINT64_MAX >> 40, UINT64_MAX >> 32,
                                     UINT64_MAX >> 24, UINT64_MAX >> 16, UINT64_MAX >> 8,  UINT64_MAX};
    size_t zeros = (unsigned)__builtin_ctzll(word);
    return (struct rs_wire_number){(word & masks[zeros]) >> zeros >> 1, zeros + 1};
}

/* For a number of any length, however near the end. It takes no cursor, so that the caller's stays in registers. */
struct rs_wire_number rs_wire_read(const char *at, const char *end) __attribute__((pure));

static inline uint64_t rs_wire_get(struct rs_wire *wire)
{
    struct rs_wire_number number;
    uint64_t word = 0;
    if (RS_LIKELY(wire->end - wire->at >= (ptrdiff_t)sizeof word && *wire->at != 0)) {
        memcpy(&word, wire->at, sizeof word);
        number = rs_wire_unpack(word);
    } else {
        number = rs_wire_read(wire->at, wire->end);
        wire->broken |= number.length == 0;
    }
    wire->at += number.length;
    return number.value;
}

/* For a number that nearly always takes one byte: the processor guesses so, and need not wait for the length. */
static inline uint64_t rs_wire_get_small(struct rs_wire *wire)
{
    return RS_LIKELY(wire->at < wire->end && *wire->at & 1) ? (uint8_t)*wire->at++ >> 1 : rs_wire_get(wire);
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
