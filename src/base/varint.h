/* Numbers in base 128, least significant first, as protobuf and ClickHouse write them. */
#pragma once

#include "base/out.h"

#define RS_VARINT_BITS 7
#define RS_VARINT_MORE 0x80
#define RS_VARINT_MAX_BYTES 10

/* Gives the length. */
static inline size_t rs_varint_encode(char bytes[RS_VARINT_MAX_BYTES], uint64_t value)
{
    size_t length = 0;
    for (; value >= RS_VARINT_MORE; value >>= RS_VARINT_BITS) {
        bytes[length++] = (char)(value | RS_VARINT_MORE);
    }
    bytes[length] = (char)value;
    return length + 1;
}

static inline void rs_put_varint(struct rs_out *out, uint64_t value)
{
    char *room = rs_out_reserve(out, RS_VARINT_MAX_BYTES);
    if (room != NULL) {
        out->length += rs_varint_encode(room, value);
    }
}
