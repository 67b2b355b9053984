/* The questions that `fleet` puts to ClickHouse, which does all the counting. */
#pragma once

#include "clickhouse/fleet/scope.h"

#define RS_CH_MAX_ANSWER_COLUMNS 11

enum rs_ch_cell_type {
    RS_CH_CELL_TEXT,    /* String */
    RS_CH_CELL_COUNT,   /* UInt64 */
    RS_CH_CELL_DECIMAL, /* Float64 */
};

struct rs_ch_answer_column {
    const char *key;
    const char *title; /* NULL for a last text that is too long for a table */
    enum rs_ch_cell_type type;
};

struct rs_ch_question {
    const char *name;
    const char *title;
    const char *if_empty;
    struct rs_ch_answer_column columns[RS_CH_MAX_ANSWER_COLUMNS]; /* ends with a zeroed one */
    void (*put_query)(struct rs_out *sql, const struct rs_ch_server *server, const struct rs_ch_scope *scope);
};

#define RS_CH_QUESTIONS(X) X(hosts) X(jobs) X(bandwidth)

#define RS_CH_DECLARE_QUESTION(name) extern const struct rs_ch_question rs_ch_question_##name;
RS_CH_QUESTIONS(RS_CH_DECLARE_QUESTION)
