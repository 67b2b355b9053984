/* Turns a row of `ops` back into an operation. */
#pragma once

#include "clickhouse/rows.h"
#include "format/rsc/detail.h"
#include "model/rank.h"

#define RS_CH_OP_ROW_COLUMNS                                                                             \
    "ordinal, flags, comm, op, timing, dtype, algo, proto, seq, coalesce(peer, root), bytes, channels, " \
    "enqueue_ns, start_ns, end_ns, dur_ns, detail"

/* The texts that rows repeat. */
enum rs_ch_word {
    RS_CH_WORD_COMM,
    RS_CH_WORD_OP,
    RS_CH_WORD_TIMING,
    RS_CH_WORD_DTYPE,
    RS_CH_WORD_ALGO,
    RS_CH_WORD_PROTO,
    RS_CH_WORDS
};

/* Zeroed at first, and kept from row to row. */
struct rs_ch_op_row {
    uint64_t ordinal;
    const char *comm;
    struct rs_op op;
    bool has_detail;
    struct rs_detail detail;

    const char *words[RS_CH_WORDS]; /* of the row before, which saves looking most of them up */
    rs_children children;
};

/* Reads the columns above. A value beyond the model's limits breaks `rows`. */
void rs_ch_op_row_get(struct rs_ch_op_row *row, struct rs_ch_rows *rows);
void rs_ch_op_row_append_to(const struct rs_ch_op_row *row, struct rs_rank *rank);
