/* Reads an answer in ClickHouse's RowBinary format. Reading past the end gives zeros and sets `broken`. */
#pragma once

#include "base/common.h"

struct rs_ch_rows {
    const char *at;
    const char *end;
    bool broken;
};

struct rs_ch_bytes {
    const char *data;
    size_t length;
};

static inline bool rs_ch_has_row(const struct rs_ch_rows *rows)
{
    return !rows->broken && rows->at < rows->end;
}

/* UInt64 or Int64. */
uint64_t rs_ch_get_number(struct rs_ch_rows *rows);
/* Float64. */
double rs_ch_get_double(struct rs_ch_rows *rows);
/* Nullable(Int64). */
int64_t rs_ch_get_int(struct rs_ch_rows *rows, int64_t if_null);
/* The same for a time, which must be one that the model can hold. */
int64_t rs_ch_get_time(struct rs_ch_rows *rows);
/* Of an Array, whose items follow. */
uint64_t rs_ch_get_length(struct rs_ch_rows *rows);
/* String. It points into the answer. */
struct rs_ch_bytes rs_ch_get_bytes(struct rs_ch_rows *rows);
/* String, interned; NULL if it is empty. */
const char *rs_ch_get_text(struct rs_ch_rows *rows);
