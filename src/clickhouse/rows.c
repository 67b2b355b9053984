#include "clickhouse/rows.h"

#include "base/intern.h"
#include "base/varint.h"
#include "format/rsc/block.h"

#include <string.h>

static uint64_t take(struct rs_ch_rows *rows, size_t size)
{
    uint64_t value = 0;
    rows->broken |= (size_t)(rows->end - rows->at) < size;
    if (!rows->broken) {
        memcpy(&value, rows->at, size);
        rows->at += size;
    }
    return value;
}

uint64_t rs_ch_get_number(struct rs_ch_rows *rows)
{
    return take(rows, sizeof(uint64_t));
}

double rs_ch_get_double(struct rs_ch_rows *rows)
{
    uint64_t bits = rs_ch_get_number(rows);
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

int64_t rs_ch_get_int(struct rs_ch_rows *rows, int64_t if_null)
{
    return take(rows, 1) != 0 ? if_null : (int64_t)rs_ch_get_number(rows);
}

int64_t rs_ch_get_time(struct rs_ch_rows *rows)
{
    int64_t ns = rs_ch_get_int(rows, RS_NO_TIME);
    rows->broken |= !rs_time_is_sane(ns);
    return rows->broken ? RS_NO_TIME : ns;
}

uint64_t rs_ch_get_length(struct rs_ch_rows *rows)
{
    uint64_t length = 0;
    uint64_t byte = RS_VARINT_MORE;
    for (int shift = 0; (byte & RS_VARINT_MORE) && shift < 64; shift += RS_VARINT_BITS) {
        byte = take(rows, 1);
        length |= (byte & ~RS_VARINT_MORE) << shift;
    }
    rows->broken |= length > (uint64_t)(rows->end - rows->at);
    return rows->broken ? 0 : length;
}

struct rs_ch_bytes rs_ch_get_bytes(struct rs_ch_rows *rows)
{
    uint64_t length = rs_ch_get_length(rows);
    struct rs_ch_bytes bytes = {rows->at, length};
    rows->at += bytes.length;
    return bytes;
}

const char *rs_ch_get_text(struct rs_ch_rows *rows)
{
    struct rs_ch_bytes bytes = rs_ch_get_bytes(rows);
    return bytes.length > 0 ? rs_intern_bytes(bytes.data, strnlen(bytes.data, bytes.length)) : NULL;
}
