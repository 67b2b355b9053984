#include "clickhouse/ranges.h"

#include <inttypes.h>

/* Keeps a query within the server's limit on its length. */
#define RANGES_PER_QUERY 1000
/* The index serves only the span of ordinals that covers all of a query's ranges, so they must begin close together. */
#define WIDEST_SPREAD 16384

#define AT(member) offsetof(struct rs_ch_range, member)

struct chunk {
    const struct rs_ch_range *items;
    size_t count;
    uint64_t end; /* the highest */
};

static void put_numbers(struct rs_out *sql, struct chunk chunk, size_t offset)
{
    RS_VEC_FOR (range, &chunk) {
        rs_printf(sql, "%s%" PRIu64, range > chunk.items ? "," : "", *(const uint64_t *)((const char *)range + offset));
    }
}

static void put_own_bound(struct rs_out *sql, struct chunk chunk, const char *comparison, size_t offset)
{
    rs_printf(sql, " AND ordinal %s transform(source, [", comparison);
    put_numbers(sql, chunk, AT(source));
    rs_put(sql, "], [");
    put_numbers(sql, chunk, offset);
    rs_put(sql, "], toUInt64(0))");
}

static void put_condition(struct rs_out *sql, struct chunk chunk)
{
    RS_VEC_FOR (range, &chunk) {
        if (range == chunk.items || range->job != range[-1].job) {
            rs_put(sql, range == chunk.items ? "job IN (" : ",");
            rs_ch_put_literal(sql, range->job);
        }
    }
    rs_put(sql, ") AND source IN (");
    put_numbers(sql, chunk, AT(source));
    rs_put_char(sql, ')');
    if (chunk.end > 0) {
        rs_printf(sql, " AND ordinal >= %" PRIu64 " AND ordinal < %" PRIu64, chunk.items[0].first, chunk.end);
        put_own_bound(sql, chunk, ">=", AT(first));
        put_own_bound(sql, chunk, "<", AT(end));
    }
}

static bool ask_chunk(struct rs_ch_server *server, const struct rs_ch_range_query *query, struct chunk chunk,
                      struct rs_error *error)
{
    struct rs_out sql = {0};
    struct rs_ch_rows rows;
    rs_printf(&sql, "SELECT source, %s FROM `%s`.%s PREWHERE ", query->columns, server->url.database, query->table);
    put_condition(&sql, chunk);
    rs_printf(&sql, " %s", query->tail);
    bool answered = rs_ch_select(server, &sql, &rows, error);
    struct rs_map places = {0};
    RS_VEC_FOR (range, &chunk) {
        rs_map_put(&places, (struct rs_key){.low = range->source}, range - chunk.items);
    }
    while (rs_ch_has_row(&rows)) {
        const int64_t *place = rs_map_find(&places, (struct rs_key){.low = rs_ch_get_number(&rows)});
        if (place != NULL) {
            query->take_row(query->context, chunk.items[*place].owner, &rows);
        }
        rows.broken |= place == NULL;
    }
    rs_map_free(&places);
    return answered && rs_ch_rows_were_whole(server, &rows, error);
}

static struct chunk next_chunk(const rs_ch_ranges *ranges, size_t first)
{
    struct chunk chunk = {ranges->items + first};
    for (uint64_t rows = 0; chunk.count < RS_MIN(RANGES_PER_QUERY, ranges->count - first); chunk.count++) {
        const struct rs_ch_range *range = &chunk.items[chunk.count];
        if (rows >= RS_CH_ROWS_PER_QUERY || range->first > chunk.items[0].first + WIDEST_SPREAD) {
            break;
        }
        rows += range->end - range->first;
        chunk.end = RS_MAX(chunk.end, range->end);
    }
    return chunk;
}

static int by_first_then_job(const void *left, const void *right)
{
    const struct rs_ch_range *a = left;
    const struct rs_ch_range *b = right;
    return a->first != b->first ? RS_COMPARE(a->first, b->first) : RS_COMPARE(a->job, b->job);
}

bool rs_ch_ask_ranges(struct rs_ch_server *server, const struct rs_ch_range_query *query, rs_ch_ranges *ranges,
                      struct rs_error *error)
{
    RS_VEC_SORT(ranges, by_first_then_job);
    bool fine = true;
    for (size_t first = 0; fine && first < ranges->count;) {
        struct chunk chunk = next_chunk(ranges, first);
        fine = ask_chunk(server, query, chunk, error);
        first += chunk.count;
    }
    return fine;
}
