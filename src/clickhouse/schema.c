#include "clickhouse/schema.h"

#include "base/intern.h"
#include "base/map.h"
#include "base/vec.h"
#include "clickhouse/tables.h"

#include <ctype.h>

#define FIRST_CURRENT_RELEASE 21
#define SHARD_SUFFIX "_local"
#define REPETITIVE_TEXT "LowCardinality(String)"

static void put_column(struct rs_out *sql, const struct rs_ch_column *column, bool is_current)
{
    bool is_repetitive = is_current && column->type == RS_CH_TEXT;
    rs_printf(sql, "    %s %s", column->name, is_repetitive ? REPETITIVE_TEXT : rs_ch_type_names[column->type]);
    if (is_current) {
        bool counts = column->type == RS_CH_INT || column->type == RS_CH_NUMBER;
        rs_put(sql, counts ? " CODEC(Delta(8), ZSTD(1))" : " CODEC(ZSTD(1))");
    }
}

static void put_stored_table(struct rs_out *sql, const struct rs_ch_layout *layout, const struct rs_ch_table *table)
{
    rs_printf(sql, "CREATE TABLE IF NOT EXISTS `%s`.%s%s (\n", layout->database, table->name,
              layout->cluster != NULL ? SHARD_SUFFIX : "");
    for (size_t i = 0; i < table->column_count; i++) {
        put_column(sql, &table->columns[i], layout->is_current);
        rs_put(sql, i + 1 < table->column_count ? ",\n" : "\n");
    }
    rs_printf(sql, ") ENGINE = ReplacingMergeTree(%s) PARTITION BY day ORDER BY (%s)", table->version, table->key);
    if (layout->is_current) {
        rs_put(sql, "\nTTL expires + INTERVAL 1 DAY SETTINGS ttl_only_drop_parts = 1");
    }
}

static void put_distributed_table(struct rs_out *sql, const struct rs_ch_layout *layout,
                                  const struct rs_ch_table *table)
{
    rs_printf(sql, "CREATE TABLE IF NOT EXISTS `%s`.%s AS `%s`.%s" SHARD_SUFFIX "\nENGINE = Distributed(",
              layout->database, table->name, layout->database, table->name);
    rs_ch_put_literal(sql, layout->cluster);
    rs_printf(sql, ", '%s', '%s" SHARD_SUFFIX "', cityHash64(%s))", layout->database, table->name, table->shard_by);
}

/* False if there is no statement of that number. */
static bool put_statement(struct rs_out *sql, const struct rs_ch_layout *layout, size_t number)
{
    if (number == 0) {
        rs_printf(sql, "CREATE DATABASE IF NOT EXISTS `%s`", layout->database);
        return true;
    }
    size_t per_table = layout->cluster != NULL ? 2 : 1;
    const struct rs_ch_table *table = rs_ch_tables[(number - 1) / per_table];
    if (table != NULL) {
        ((number - 1) % per_table == 0 ? put_stored_table : put_distributed_table)(sql, layout, table);
    }
    return table != NULL;
}

void rs_ch_put_schema(struct rs_out *sql, const struct rs_ch_layout *layout)
{
    for (size_t number = 0; put_statement(sql, layout, number); number++) {
        rs_put(sql, ";\n\n");
    }
}

static bool ask_release(struct rs_ch_server *server, bool *is_current, struct rs_error *error)
{
    struct rs_out sql = {0};
    struct rs_ch_rows rows;
    rs_put(&sql, "SELECT version()");
    if (!rs_ch_select(server, &sql, &rows, error)) {
        return false;
    }
    const char *version = rs_ch_get_text(&rows);
    bool is_version = version != NULL && isdigit((unsigned char)version[0]) && !rs_ch_has_row(&rows);
    *is_current = is_version && strtol(version, NULL, 10) >= FIRST_CURRENT_RELEASE;
    rows.broken |= !is_version;
    return rs_ch_rows_were_whole(server, &rows, error);
}

/* `types` maps an interned table and column to the interned type. */
static bool take_inventory(struct rs_ch_server *server, struct rs_map *types, struct rs_error *error)
{
    struct rs_out sql = {0};
    struct rs_ch_rows rows;
    rs_printf(&sql, "SELECT table, name, type FROM system.columns WHERE database = '%s'", server->url.database);
    if (!rs_ch_select(server, &sql, &rows, error)) {
        return false;
    }
    while (rs_ch_has_row(&rows)) {
        uintptr_t table = (uintptr_t)rs_ch_get_text(&rows);
        uintptr_t column = (uintptr_t)rs_ch_get_text(&rows);
        rs_map_put(types, (struct rs_key){table, 0}, 0);
        rs_map_put(types, (struct rs_key){table, column}, (intptr_t)rs_ch_get_text(&rows));
    }
    server->is_sharded = rs_map_find(types, (struct rs_key){(uintptr_t)rs_intern("ops" SHARD_SUFFIX), 0}) != NULL;
    return rs_ch_rows_were_whole(server, &rows, error);
}

/* The interned type of a column; for no column, whether the table exists. */
static const int64_t *look_up(const struct rs_map *types, const char *table, const char *column)
{
    return rs_map_find(types, (struct rs_key){(uintptr_t)rs_intern(table), (uintptr_t)rs_intern(column)});
}

static bool check_table(const struct rs_ch_server *server, const struct rs_map *types, const struct rs_ch_table *table,
                        struct rs_error *error)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const struct rs_ch_column *column = &table->columns[i];
        const char *wanted = rs_intern(rs_ch_type_names[column->type]);
        const int64_t *found = look_up(types, table->name, column->name);
        if (found == NULL || (*found != (intptr_t)wanted &&
                              (column->type != RS_CH_TEXT || *found != (intptr_t)rs_intern(REPETITIVE_TEXT)))) {
            return rs_fail(error,
                           "%s: table %s does not have rankscope's schema: it lacks the column `%s %s`; name "
                           "another database in the URL, or compare it with `rankscope ship --print-schema`",
                           server->url.shown, table->name, column->name, wanted);
        }
    }
    return true;
}

/* Checks the tables that exist, and gives the first that does not, or NULL. */
static bool survey(struct rs_ch_server *server, const char **absent, struct rs_error *error)
{
    struct rs_map types = {0};
    bool fine = take_inventory(server, &types, error);
    *absent = NULL;
    for (const struct rs_ch_table *const *table = rs_ch_tables; fine && *table != NULL; table++) {
        if (look_up(&types, (*table)->name, NULL) != NULL) {
            fine = check_table(server, &types, *table, error);
        } else if (*absent == NULL) {
            *absent = (*table)->name;
        }
    }
    rs_map_free(&types);
    return fine;
}

bool rs_ch_check_schema(struct rs_ch_server *server, struct rs_error *error)
{
    const char *absent = NULL;
    return survey(server, &absent, error) &&
           (absent == NULL || rs_fail(error,
                                      "%s: there is no table %s; check the database's name, or load traces with "
                                      "`rankscope ship` first",
                                      server->url.shown, absent));
}

static bool check_cluster(struct rs_ch_server *server, const char *cluster, struct rs_error *error)
{
    struct rs_out sql = {0};
    struct rs_ch_rows rows;
    rs_put(&sql, "SELECT count() FROM system.clusters WHERE cluster = ");
    rs_ch_put_literal(&sql, cluster);
    return rs_ch_select(server, &sql, &rows, error) &&
           (rs_ch_get_number(&rows) > 0 ||
            rs_fail(error, "%s: the server's remote_servers have no cluster '%s'", server->url.shown, cluster));
}

static bool create(struct rs_ch_server *server, const char *cluster, struct rs_error *error)
{
    struct rs_ch_layout layout = {server->url.database, cluster};
    bool fine =
        ask_release(server, &layout.is_current, error) && (cluster == NULL || check_cluster(server, cluster, error));
    struct rs_out sql = {0};
    for (size_t number = 0; fine && put_statement(&sql, &layout, number); number++) {
        fine = rs_ch_execute(server, &sql, error);
    }
    return fine;
}

bool rs_ch_ensure_schema(struct rs_ch_server *server, const char *cluster, struct rs_error *error)
{
    const char *absent = NULL;
    if (!survey(server, &absent, error)) {
        return false;
    }
    bool has_ops = absent != rs_ch_ops.name;
    if (cluster != NULL && has_ops && !server->is_sharded) {
        return rs_fail(error, "%s: its tables are not sharded; leave out --cluster, or name another database",
                       server->url.shown);
    }
    if (absent != NULL && cluster == NULL && server->is_sharded) {
        return rs_fail(error, "%s: the sharded schema lacks table %s; give --cluster", server->url.shown, absent);
    }
    return absent == NULL || (create(server, cluster, error) && rs_ch_check_schema(server, error));
}

static bool drop_expired_days(struct rs_ch_server *server, const char *table, struct rs_error *error)
{
    struct rs_out sql = {0};
    struct rs_ch_rows rows;
    RS_VEC(const char *) days = {0};
    rs_printf(&sql, "SELECT toString(day) FROM %s WHERE day < today() GROUP BY day HAVING max(expires) < today()",
              table);
    bool fine = rs_ch_select(server, &sql, &rows, error);
    for (const char *day; rs_ch_has_row(&rows) && (day = rs_ch_get_text(&rows)) != NULL;) {
        RS_VEC_PUSH(&days, day);
    }
    for (size_t i = 0; fine && i < days.count; i++) {
        rs_printf(&sql, "ALTER TABLE %s DROP PARTITION ", table);
        rs_ch_put_literal(&sql, days.items[i]);
        fine = rs_ch_execute(server, &sql, error);
    }
    RS_VEC_FREE(&days);
    return fine;
}

bool rs_ch_drop_expired(struct rs_ch_server *server, struct rs_error *error)
{
    bool is_current = false;
    bool fine = ask_release(server, &is_current, error);
    for (const struct rs_ch_table *const *table = rs_ch_tables; fine && !is_current && *table != NULL; table++) {
        const char *suffix = server->is_sharded ? SHARD_SUFFIX : "";
        fine = drop_expired_days(server, rs_intern_format("`%s`.%s%s", server->url.database, (*table)->name, suffix),
                                 error);
    }
    return fine;
}
