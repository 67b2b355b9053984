/* The part of the fleet's history that a question is about. */
#pragma once

#include "clickhouse/server.h"

struct rs_ch_scope {
    int64_t since_ns; /* Unix times or RS_NO_TIME; taken as whole days, in UTC */
    int64_t until_ns;
    const char *job; /* or NULL */
    int64_t limit;   /* of rows in an answer */
};

/* A condition on `job`, and on rows that last from `day` until `last_day`, which is SQL. */
void rs_ch_put_scope(struct rs_out *sql, const struct rs_ch_scope *scope, const char *last_day);
