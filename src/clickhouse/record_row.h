/* A record's fields as the columns of its kind's table, and back. */
#pragma once

#include "clickhouse/block.h"

void rs_ch_put_record(struct rs_ch_block *block, const struct rs_kind *kind, const void *record);

/* Lists the columns that rs_ch_get_record() reads. One that the server lacks reads as unknown. */
void rs_ch_put_record_columns(struct rs_out *sql, const struct rs_ch_server *server, const struct rs_kind *kind);
union rs_any_record rs_ch_get_record(struct rs_ch_rows *rows, const struct rs_kind *kind);
