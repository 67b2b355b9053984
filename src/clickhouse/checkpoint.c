#include "clickhouse/checkpoint.h"

bool rs_ch_ask_latest_states(struct rs_ch_server *server, const char *columns,
                             void (*take_row)(void *context, void *owner, struct rs_ch_rows *rows), void *context,
                             rs_ch_ranges *ranges, struct rs_error *error)
{
    bool has_counts = rs_ch_has_column(server, rs_ch_ranks.name, "record_counts");
    char *all = rs_format("%s, op_count, %s", columns, has_counts ? "record_counts" : "emptyArrayInt64()");
    struct rs_ch_range_query query = {rs_ch_ranks.name, all, "ORDER BY source, shipped_ns DESC LIMIT 1 BY source",
                                      take_row, context};
    bool answered = rs_ch_ask_ranges(server, &query, ranges, error);
    free(all);
    return answered;
}

static uint64_t get_count(struct rs_ch_rows *rows)
{
    uint64_t count = rs_ch_get_number(rows);
    rows->broken |= count > UINT32_MAX;
    return rows->broken ? 0 : count;
}

bool rs_ch_get_counts(struct rs_ch_rows *rows, uint64_t counts[RS_CH_LISTS])
{
    memset(counts, 0, RS_CH_LISTS * sizeof *counts);
    counts[RS_CH_OPS] = get_count(rows);
    uint64_t length = rs_ch_get_length(rows);
    for (uint64_t kind = 0; kind < length; kind++) {
        uint64_t count = get_count(rows);
        if (kind < RS_KIND_COUNT && kind != RS_KIND_gap) {
            counts[kind] = count;
        }
    }
    return length >= RS_KIND_COUNT;
}
