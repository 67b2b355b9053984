/* Asks about the rows of many pieces in few queries. */
#pragma once

#include "base/vec.h"
#include "clickhouse/server.h"

/* One answer holds about this many rows at most. */
#define RS_CH_ROWS_PER_QUERY ((uint64_t)250000)

/* A piece's rows with the ordinals from `first` up to `end`, or all of them if `end` is 0. */
struct rs_ch_range {
    void *owner;
    const char *job; /* interned */
    uint64_t source;
    uint64_t first;
    uint64_t end;
};

typedef RS_VEC(struct rs_ch_range) rs_ch_ranges;

struct rs_ch_range_query {
    const char *table;
    const char *columns; /* those after `source` */
    const char *tail;    /* what follows the condition on the ranges */
    /* Reads those columns of one row. */
    void (*take_row)(void *context, void *owner, struct rs_ch_rows *rows);
    void *context;
};

/* Sorts the ranges. After a failure some rows may have been taken. */
bool rs_ch_ask_ranges(struct rs_ch_server *server, const struct rs_ch_range_query *query, rs_ch_ranges *ranges,
                      struct rs_error *error);
