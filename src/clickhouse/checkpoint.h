/* A piece's latest row in `ranks`, which says how many of its rows the other tables hold. */
#pragma once

#include "clickhouse/ranges.h"
#include "clickhouse/tables.h"

/* Like rs_ch_ask_ranges(). After the given columns, `take_row` calls rs_ch_get_counts(). */
bool rs_ch_ask_latest_states(struct rs_ch_server *server, const char *columns,
                             void (*take_row)(void *context, void *owner, struct rs_ch_rows *rows), void *context,
                             rs_ch_ranges *ranges, struct rs_error *error);
/* Gives whether the row has a count for every kind of record, which one of an earlier release has not. */
bool rs_ch_get_counts(struct rs_ch_rows *rows, uint64_t counts[RS_CH_LISTS]);
