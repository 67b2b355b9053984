/* Rows on their way into a table, kept by column, which compresses best and which ClickHouse need not parse. */
#pragma once

#include "base/vec.h"
#include "clickhouse/server.h"
#include "clickhouse/tables.h"

struct rs_ch_block_column {
    struct rs_out prefix; /* which values are null, or where each array ends */
    struct rs_out values;
    uint64_t items;
};

struct rs_ch_block {
    struct rs_ch_server *server;
    const struct rs_ch_table *table;
    struct rs_ch_block_column *columns;
    struct rs_ch_block_column *next;
    size_t row_count;
    RS_VEC(uint16_t) days;        /* that those rows are of */
    RS_VEC(struct rs_out) packed; /* earlier rows, an insert each */
};

/* Columns that the server lacks are left out. */
void rs_ch_block_open(struct rs_ch_block *block, struct rs_ch_server *server, const struct rs_ch_table *table);
void rs_ch_block_close(struct rs_ch_block *block);
/* Inserts the rows, if there are any, and empties the block whether or not that works. */
bool rs_ch_block_insert(struct rs_ch_block *block, struct rs_error *error);

/* Writes `day` and `expires` from Unix times. The rest of the row's values follow in the table's order. */
void rs_ch_begin_row(struct rs_ch_block *block, int64_t ns, int64_t expires_ns);
void rs_ch_put_date(struct rs_ch_block *block, int64_t ns);
void rs_ch_put_time(struct rs_ch_block *block, int64_t ns);
void rs_ch_put_number(struct rs_ch_block *block, uint64_t value);
void rs_ch_put_int(struct rs_ch_block *block, int64_t value, bool known);
void rs_ch_put_decimal(struct rs_ch_block *block, double value, bool known);
/* NULL is stored as "". */
void rs_ch_put_text(struct rs_ch_block *block, const char *text);
void rs_ch_put_bytes(struct rs_ch_block *block, const struct rs_out *bytes);
void rs_ch_put_texts(struct rs_ch_block *block, const char *const *texts, size_t count);
void rs_ch_put_ints(struct rs_ch_block *block, const int32_t *values, size_t count);
void rs_ch_put_longs(struct rs_ch_block *block, const int64_t *values, size_t count);

static inline void rs_ch_put_int_or_null(struct rs_ch_block *block, int64_t value, int64_t unknown)
{
    rs_ch_put_int(block, value, value != unknown);
}
