#include "clickhouse/ship/batch.h"

#include <inttypes.h>

/* Keeps a query within the server's limits on its length and on the size of its tree. */
#define SOURCES_PER_QUERY 500

typedef RS_VEC(struct rs_ch_source *) source_list;

void rs_ch_batch_open(struct rs_ch_batch *batch, struct rs_ch_server *server, int64_t retention_ns)
{
    *batch = (struct rs_ch_batch){.server = server, .retention_ns = retention_ns};
    rs_ch_block_open(&batch->ops, &rs_ch_ops);
    rs_ch_block_open(&batch->ranks, &rs_ch_ranks);
}

void rs_ch_batch_close(struct rs_ch_batch *batch)
{
    rs_ch_block_close(&batch->ops);
    rs_ch_block_close(&batch->ranks);
    RS_VEC_FREE(&batch->sources);
}

void rs_ch_batch_add(struct rs_ch_batch *batch, struct rs_ch_source *source)
{
    if (!source->is_in_batch) {
        source->is_in_batch = true;
        RS_VEC_PUSH(&batch->sources, source);
    }
}

void rs_ch_batch_empty(struct rs_ch_batch *batch)
{
    RS_VEC_FOR (source, &batch->sources) {
        (*source)->is_in_batch = false;
    }
    batch->sources.count = 0;
}

/* Some sources that share a query. */
struct chunk {
    struct rs_ch_server *server;
    struct rs_ch_source **sources;
    size_t count;
};

static void put_from_where(struct rs_out *sql, const struct chunk *chunk, const struct rs_ch_table *table)
{
    rs_printf(sql, " FROM `%s`.%s WHERE job IN (", chunk->server->url.database, table->name);
    for (size_t i = 0; i < chunk->count; i++) {
        if (i == 0 || chunk->sources[i]->job != chunk->sources[i - 1]->job) {
            rs_put(sql, i > 0 ? ", " : "");
            rs_ch_put_literal(sql, chunk->sources[i]->job);
        }
    }
    rs_put(sql, ") AND source IN (");
    for (size_t i = 0; i < chunk->count; i++) {
        rs_printf(sql, "%s%" PRIu64, i > 0 ? ", " : "", chunk->sources[i]->id);
    }
    rs_put_char(sql, ')');
}

/* A stand-in is given for an id that was not asked about. */
static struct rs_ch_source *source_with(const struct chunk *chunk, uint64_t id, struct rs_ch_source *stand_in)
{
    for (size_t i = 0; i < chunk->count; i++) {
        if (chunk->sources[i]->id == id) {
            return chunk->sources[i];
        }
    }
    return stand_in;
}

static bool ask_checkpoints(const struct chunk *chunk, struct rs_error *error)
{
    struct rs_out sql = {0};
    struct rs_ch_rows rows;
    rs_put(&sql, "SELECT source, max(op_count), argMax(file_bytes, shipped_ns), max(shipped_ns)");
    put_from_where(&sql, chunk, &rs_ch_ranks);
    rs_put(&sql, " GROUP BY source");
    bool answered = rs_ch_select(chunk->server, &sql, &rows, error);
    for (struct rs_ch_source stand_in; rs_ch_has_row(&rows);) {
        struct rs_ch_source *source = source_with(chunk, rs_ch_get_number(&rows), &stand_in);
        source->stored_count = rs_ch_get_number(&rows);
        source->stored_bytes = rs_ch_get_number(&rows);
        source->shipped_ns = (int64_t)(rs_ch_get_number(&rows) % RS_MAX_TIME);
    }
    return answered && rs_ch_rows_were_whole(chunk->server, &rows, error);
}

static bool ask_highest_ordinals(const struct chunk *chunk, struct rs_error *error)
{
    struct rs_out sql = {0};
    struct rs_ch_rows rows;
    rs_put(&sql, "SELECT source, max(ordinal)");
    put_from_where(&sql, chunk, &rs_ch_ops);
    rs_put(&sql, " GROUP BY source");
    bool answered = rs_ch_select(chunk->server, &sql, &rows, error);
    for (struct rs_ch_source stand_in; rs_ch_has_row(&rows);) {
        struct rs_ch_source *source = source_with(chunk, rs_ch_get_number(&rows), &stand_in);
        source->doubted_count = rs_ch_get_number(&rows) + 1;
    }
    return answered && rs_ch_rows_were_whole(chunk->server, &rows, error);
}

static struct chunk chunk_at(struct rs_ch_server *server, const source_list *list, size_t first)
{
    return (struct chunk){server, list->items + first, RS_MIN(SOURCES_PER_QUERY, list->count - first)};
}

bool rs_ch_batch_look_up(struct rs_ch_batch *batch, struct rs_error *error)
{
    source_list unknown = {0};
    RS_VEC_FOR (source, &batch->sources) {
        if (!(*source)->is_looked_up) {
            RS_VEC_PUSH(&unknown, *source);
        }
    }
    bool fine = true;
    for (size_t first = 0; fine && first < unknown.count; first += SOURCES_PER_QUERY) {
        struct chunk chunk = chunk_at(batch->server, &unknown, first);
        fine = ask_checkpoints(&chunk, error) && ask_highest_ordinals(&chunk, error);
    }
    RS_VEC_FOR (source, &unknown) {
        (*source)->is_looked_up = fine;
    }
    RS_VEC_FREE(&unknown);
    return fine;
}

/* The ordinals in the batch that may or may not be stored are those from `first` up to `end`. */
struct doubt {
    uint64_t first;
    uint64_t end;
};

static struct doubt doubt_of(const struct rs_ch_source *source)
{
    return (struct doubt){RS_MAX(source->stored_count, source->next_ordinal),
                          RS_MIN(source->doubted_count, source->next_ordinal + source->rank->ops.count)};
}

static bool ask_stored_rows(const struct chunk *chunk, struct rs_map *stored, struct rs_error *error)
{
    struct rs_out sql = {0};
    struct rs_ch_rows rows;
    rs_put(&sql, "SELECT source, ordinal");
    put_from_where(&sql, chunk, &rs_ch_ops);
    for (size_t i = 0; i < chunk->count; i++) {
        struct doubt doubt = doubt_of(chunk->sources[i]);
        rs_printf(&sql, "%s(source = %" PRIu64 " AND ordinal >= %" PRIu64 " AND ordinal < %" PRIu64 ")",
                  i > 0 ? " OR " : " AND (", chunk->sources[i]->id, doubt.first, doubt.end);
    }
    rs_put_char(&sql, ')');
    bool answered = rs_ch_select(chunk->server, &sql, &rows, error);
    while (rs_ch_has_row(&rows)) {
        uint64_t source = rs_ch_get_number(&rows);
        rs_map_put(stored, rs_ch_row_key(source, rs_ch_get_number(&rows)), 0);
    }
    return answered && rs_ch_rows_were_whole(chunk->server, &rows, error);
}

static bool settle_doubts(struct rs_ch_batch *batch, struct rs_map *stored, struct rs_error *error)
{
    source_list doubted = {0};
    RS_VEC_FOR (source, &batch->sources) {
        if (doubt_of(*source).first < doubt_of(*source).end) {
            RS_VEC_PUSH(&doubted, *source);
        }
    }
    bool fine = true;
    for (size_t first = 0; fine && first < doubted.count; first += SOURCES_PER_QUERY) {
        struct chunk chunk = chunk_at(batch->server, &doubted, first);
        fine = ask_stored_rows(&chunk, stored, error);
    }
    RS_VEC_FREE(&doubted);
    return fine;
}

static int by_table_key(const void *left, const void *right)
{
    const struct rs_ch_source *a = *(struct rs_ch_source *const *)left;
    const struct rs_ch_source *b = *(struct rs_ch_source *const *)right;
    return a->job != b->job ? strcmp(a->job, b->job) : RS_COMPARE(a->id, b->id);
}

static bool send_ops(struct rs_ch_batch *batch, struct rs_error *error)
{
    /* The server need not sort rows that come in order. */
    RS_VEC_SORT(&batch->sources, by_table_key);
    struct rs_map stored = {0};
    bool fine = rs_ch_batch_look_up(batch, error) && settle_doubts(batch, &stored, error);
    for (size_t i = 0; fine && i < batch->sources.count; i++) {
        rs_ch_source_put_ops(batch->sources.items[i], &stored, batch->retention_ns, &batch->ops);
    }
    rs_map_free(&stored);
    int64_t count = (int64_t)batch->ops.row_count;
    fine = fine && rs_ch_block_insert(&batch->ops, batch->server, error);
    batch->rows_sent += fine ? count : 0;
    return fine;
}

bool rs_ch_batch_send(struct rs_ch_batch *batch, struct rs_error *error)
{
    if (!send_ops(batch, error)) {
        RS_VEC_FOR (source, &batch->sources) {
            (*source)->is_looked_up = false;
        }
        return false;
    }
    RS_VEC_FOR (source, &batch->sources) {
        rs_ch_source_move_on(*source);
        rs_ch_source_put_state(*source, batch->retention_ns, &batch->ranks);
    }
    if (!rs_ch_block_insert(&batch->ranks, batch->server, error)) {
        return false;
    }
    rs_ch_batch_empty(batch);
    return true;
}
