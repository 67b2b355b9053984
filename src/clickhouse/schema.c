#include "clickhouse/schema.h"

#include "base/intern.h"
#include "base/vec.h"
#include "clickhouse/tables.h"

#include <ctype.h>

#define FIRST_CURRENT_RELEASE 21
#define SHARD_SUFFIX "_local"
#define CREATE_DATABASE "CREATE DATABASE IF NOT EXISTS `%s`"
#define REPETITIVE_TEXT "LowCardinality(String)"

static void put_column(struct rs_out *sql, const struct rs_ch_column *column, bool is_current)
{
    bool is_repetitive = is_current && column->type == RS_CH_TEXT;
    rs_printf(sql, "%s %s", column->name, is_repetitive ? REPETITIVE_TEXT : rs_ch_type_names[column->type]);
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
        rs_put(sql, "    ");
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

void rs_ch_put_schema(struct rs_out *sql, const struct rs_ch_layout *layout)
{
    rs_printf(sql, CREATE_DATABASE ";\n\n", layout->database);
    for (size_t i = 0; i < RS_CH_TABLES; i++) {
        const struct rs_ch_table *table = rs_ch_table_at(i);
        put_stored_table(sql, layout, table);
        rs_put(sql, ";\n\n");
        if (layout->cluster != NULL) {
            put_distributed_table(sql, layout, table);
            rs_put(sql, ";\n\n");
        }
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

static bool list_columns(struct rs_ch_server *server, struct rs_error *error)
{
    struct rs_out sql = {0};
    struct rs_ch_rows rows;
    rs_printf(&sql, "SELECT table, name, type FROM system.columns WHERE database = '%s'", server->url.database);
    if (!rs_ch_select(server, &sql, &rows, error)) {
        return false;
    }
    rs_map_free(&server->columns);
    while (rs_ch_has_row(&rows)) {
        uintptr_t table = (uintptr_t)rs_ch_get_text(&rows);
        uintptr_t column = (uintptr_t)rs_ch_get_text(&rows);
        rs_map_put(&server->columns, (struct rs_key){table, 0}, 0);
        rs_map_put(&server->columns, (struct rs_key){table, column}, (intptr_t)rs_ch_get_text(&rows));
    }
    server->is_sharded = rs_ch_has_column(server, "ops" SHARD_SUFFIX, NULL);
    return rs_ch_rows_were_whole(server, &rows, error);
}

static bool check_table(struct rs_ch_server *server, const struct rs_ch_table *table, struct rs_error *error)
{
    bool exists = rs_ch_has_column(server, table->name, NULL);
    server->is_outdated |= !exists;
    for (size_t i = 0; exists && i < table->column_count; i++) {
        const struct rs_ch_column *column = &table->columns[i];
        const char *wanted = rs_intern(rs_ch_type_names[column->type]);
        struct rs_key key = {(uintptr_t)rs_intern(table->name), (uintptr_t)rs_intern(column->name)};
        const int64_t *found = rs_map_find(&server->columns, key);
        if (found == NULL && i >= table->original_count) {
            server->is_outdated = true;
        } else if (found == NULL || (*found != (intptr_t)wanted &&
                                     (column->type != RS_CH_TEXT || *found != (intptr_t)rs_intern(REPETITIVE_TEXT)))) {
            return rs_fail(error,
                           "%s: table %s does not have rankscope's schema: it lacks the column `%s %s`; name "
                           "another database in the URL, or compare it with `rankscope ship --print-schema`",
                           server->url.shown, table->name, column->name, wanted);
        }
    }
    return true;
}

static bool check_existing_tables(struct rs_ch_server *server, struct rs_error *error)
{
    bool fine = list_columns(server, error);
    server->is_outdated &= !fine;
    for (size_t i = 0; fine && i < RS_CH_TABLES; i++) {
        fine = check_table(server, rs_ch_table_at(i), error);
    }
    return fine;
}

/* The first that is absent of the tables that have always been there, or NULL. */
static const char *absent_table(const struct rs_ch_server *server)
{
    for (size_t i = 0; i < RS_CH_ORIGINAL_TABLES; i++) {
        if (!rs_ch_has_column(server, rs_ch_table_at(i)->name, NULL)) {
            return rs_ch_table_at(i)->name;
        }
    }
    return NULL;
}

bool rs_ch_check_schema(struct rs_ch_server *server, struct rs_error *error)
{
    if (!check_existing_tables(server, error)) {
        return false;
    }
    const char *absent = absent_table(server);
    server->may_recover = absent != NULL;
    return absent == NULL ||
           rs_fail(error,
                   "%s: there is no table %s; check the database's name, or load traces with `rankscope ship` first",
                   server->url.shown, absent);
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

/* Another node may add a column at the same moment, which makes this one's statement fail and is no trouble. */
static bool add_columns(struct rs_ch_server *server, const struct rs_ch_layout *layout, const struct rs_ch_table *table,
                        const char *name, struct rs_error *error)
{
    for (size_t i = table->original_count; i < table->column_count; i++) {
        const struct rs_ch_column *column = &table->columns[i];
        if (rs_ch_has_column(server, name, column->name)) {
            continue;
        }
        struct rs_out sql = {0};
        rs_printf(&sql, "ALTER TABLE `%s`.%s ADD COLUMN ", layout->database, name);
        put_column(&sql, column, layout->is_current);
        if (!rs_ch_execute(server, &sql, error) &&
            (server->may_recover || !list_columns(server, error) || !rs_ch_has_column(server, name, column->name))) {
            return false;
        }
    }
    return true;
}

typedef void table_writer(struct rs_out *sql, const struct rs_ch_layout *layout, const struct rs_ch_table *table);

static bool update_table(struct rs_ch_server *server, const struct rs_ch_layout *layout,
                         const struct rs_ch_table *table, const char *name, table_writer *put_table,
                         struct rs_error *error)
{
    if (rs_ch_has_column(server, name, NULL)) {
        return add_columns(server, layout, table, name, error);
    }
    struct rs_out sql = {0};
    put_table(&sql, layout, table);
    return rs_ch_execute(server, &sql, error);
}

static bool update_tables(struct rs_ch_server *server, const char *cluster, struct rs_error *error)
{
    struct rs_ch_layout layout = {server->url.database, cluster};
    if (!ask_release(server, &layout.is_current, error) ||
        (cluster != NULL && !check_cluster(server, cluster, error))) {
        return false;
    }
    struct rs_out sql = {0};
    rs_printf(&sql, CREATE_DATABASE, layout.database);
    bool fine = rs_ch_execute(server, &sql, error);
    for (size_t i = 0; fine && i < RS_CH_TABLES; i++) {
        const struct rs_ch_table *table = rs_ch_table_at(i);
        const char *stored = rs_intern_format("%s%s", table->name, cluster != NULL ? SHARD_SUFFIX : "");
        fine = update_table(server, &layout, table, stored, put_stored_table, error) &&
               (cluster == NULL || update_table(server, &layout, table, table->name, put_distributed_table, error));
    }
    return fine;
}

bool rs_ch_ensure_schema(struct rs_ch_server *server, const char *cluster, struct rs_error *error)
{
    if (!check_existing_tables(server, error)) {
        return false;
    }
    if (cluster != NULL && rs_ch_has_column(server, rs_ch_ops.name, NULL) && !server->is_sharded) {
        return rs_fail(error, "%s: its tables are not sharded; leave out --cluster, or name another database",
                       server->url.shown);
    }
    if (!server->is_outdated) {
        return true;
    }
    bool is_usable = absent_table(server) == NULL;
    if (cluster == NULL && server->is_sharded) {
        rs_fail(error,
                "%s: the sharded schema lacks tables or columns; run `rankscope ship --cluster NAME` on each shard",
                server->url.shown);
        return is_usable;
    }
    return update_tables(server, cluster, error) ? rs_ch_check_schema(server, error)
                                                 : is_usable && !server->may_recover;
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
    for (size_t i = 0; fine && !is_current && i < RS_CH_TABLES; i++) {
        const struct rs_ch_table *table = rs_ch_table_at(i);
        const char *suffix = server->is_sharded ? SHARD_SUFFIX : "";
        const char *name = rs_intern_format("`%s`.%s%s", server->url.database, table->name, suffix);
        fine = !rs_ch_has_column(server, table->name, NULL) || drop_expired_days(server, name, error);
    }
    return fine;
}
