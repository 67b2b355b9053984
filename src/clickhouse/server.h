/* One ClickHouse server, over its HTTP interface. Every failure names it, and none shows a credential. */
#pragma once

#include "base/map.h"
#include "clickhouse/rows.h"
#include "clickhouse/url.h"
#include "net/http_client.h"

struct rs_ch_server {
    struct rs_ch_url url;
    /* If set, the server refuses a request while an earlier one with this id is still running. */
    const char *query_id;
    bool may_recover; /* whether the last failure is of a kind that passes */

    /* Known once the schema has been checked. */
    bool is_sharded;
    bool is_outdated;      /* it lacks tables or columns that were added since it was made */
    struct rs_map columns; /* an interned table and column to the interned type */

    struct rs_http_client *client;
    struct rs_http_response response;
};

/*
 * Sends nothing yet. Credentials that the URL lacks come from CLICKHOUSE_USER, and from CLICKHOUSE_PASSWORD or the
 * file that CLICKHOUSE_PASSWORD_FILE names. Close it even after a failure.
 */
bool rs_ch_open(struct rs_ch_server *server, const struct rs_ch_url *url, struct rs_error *error);
void rs_ch_close(struct rs_ch_server *server);

/* These two free `sql`. */
bool rs_ch_execute(struct rs_ch_server *server, struct rs_out *sql, struct rs_error *error);
/* The rows hold until the next request. After reading them, ask rs_ch_rows_were_whole(). */
bool rs_ch_select(struct rs_ch_server *server, struct rs_out *sql, struct rs_ch_rows *rows, struct rs_error *error);
bool rs_ch_rows_were_whole(struct rs_ch_server *server, const struct rs_ch_rows *rows, struct rs_error *error);
/* Succeeds only once every shard has stored its rows. After a failure any of them may have been stored. */
bool rs_ch_insert_gzip(struct rs_ch_server *server, const char *table, const struct rs_out *native,
                       struct rs_error *error);

/* For a NULL column, whether the table exists. */
bool rs_ch_has_column(const struct rs_ch_server *server, const char *table, const char *column);

/* A quoted literal, whatever the text holds. */
void rs_ch_put_literal(struct rs_out *sql, const char *text);
