#include "write/timeline/protobuf.h"

#include "base/text.h"
#include "base/varint.h"

#include <endian.h>

enum wire_type {
    VARINT = 0,
    FIXED64 = 1,
    DELIMITED = 2,
};

static void put_tag(struct rs_out *out, int field, enum wire_type type)
{
    rs_put_varint(out, (uint64_t)field << 3 | type);
}

void rs_protobuf_put_int(struct rs_out *out, int field, uint64_t value)
{
    put_tag(out, field, VARINT);
    rs_put_varint(out, value);
}

void rs_protobuf_put_fixed64(struct rs_out *out, int field, uint64_t value)
{
    uint64_t little = htole64(value);
    put_tag(out, field, FIXED64);
    rs_put_bytes(out, &little, sizeof little);
}

void rs_protobuf_put_double(struct rs_out *out, int field, double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    rs_protobuf_put_fixed64(out, field, bits);
}

void rs_protobuf_put_text(struct rs_out *out, int field, const char *text)
{
    size_t begin = rs_protobuf_begin(out, field);
    rs_put_valid_utf8(out, text);
    rs_protobuf_end(out, begin);
}

size_t rs_protobuf_begin(struct rs_out *out, int field)
{
    put_tag(out, field, DELIMITED);
    return out->length;
}

void rs_protobuf_end(struct rs_out *out, size_t begin)
{
    char prefix[RS_VARINT_MAX_BYTES];
    size_t length = out->length - begin;
    size_t prefix_length = rs_varint_encode(prefix, length);
    if (rs_out_reserve(out, prefix_length) != NULL) {
        memmove(out->data + begin + prefix_length, out->data + begin, length);
        memcpy(out->data + begin, prefix, prefix_length);
        out->length += prefix_length;
    }
}
