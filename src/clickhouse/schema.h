/* Creates the tables, checks them, brings them up to date, and drops what has expired. */
#pragma once

#include "clickhouse/server.h"

struct rs_ch_layout {
    const char *database;
    const char *cluster; /* NULL for one server */
    bool is_current;     /* the engine has TTL, codecs and LowCardinality, which 18.16 lacks */
};

/* Statements that end with a semicolon and a blank line. */
void rs_ch_put_schema(struct rs_out *sql, const struct rs_ch_layout *layout);
/* Fails unless our tables are there. They may be outdated. Their absence counts as a failure that may pass. */
bool rs_ch_check_schema(struct rs_ch_server *server, struct rs_error *error);
/*
 * Creates on this one server the tables and columns that it lacks. Where outdated tables cannot be brought up to date,
 * it succeeds with `is_outdated` set and the reason in `error`.
 */
bool rs_ch_ensure_schema(struct rs_ch_server *server, const char *cluster, struct rs_error *error);
/* Drops this server's days in which every row has expired, unless its engine does that by itself. */
bool rs_ch_drop_expired(struct rs_ch_server *server, struct rs_error *error);
