/* The tables, declared once. Creating, checking and filling them derive from this. See docs/operate/clickhouse.md. */
#pragma once

#include "format/kinds.h"

#define RS_CH_DAY_NS (86400 * RS_SECOND)
/* A rank that was shipped this long after its last sign of life had really stopped. */
#define RS_CH_SILENCE_NS (30 * RS_SECOND)
/* With the usual interval, every `ship` has found a server again this soon after its restart. */
#define RS_CH_RETURN_NS (5 * RS_SECOND)

/* Symbol, and ClickHouse's name for it. */
#define RS_CH_TYPES(X)                 \
    X(NUMBER, "UInt64")                \
    X(INT, "Nullable(Int64)")          \
    X(DECIMAL, "Nullable(Float32)")    \
    X(TEXT, "String") /* repetitive */ \
    X(BYTES, "String")                 \
    X(DATE, "Date")                    \
    X(TIME, "DateTime")                \
    X(TEXTS, "Array(String)")          \
    X(INTS, "Array(Int64)")

#define RS_CH_DECLARE_TYPE(symbol, name) RS_CH_##symbol,
enum rs_ch_type {
    RS_CH_TYPES(RS_CH_DECLARE_TYPE)
};

struct rs_ch_column {
    const char *name;
    enum rs_ch_type type;
};

/* Each begins with `day`, by which it is partitioned, and `expires`. Of rows with equal keys, merges keep one. */
struct rs_ch_table {
    const char *name;
    const struct rs_ch_column *columns;
    size_t column_count;
    size_t original_count; /* so many of the columns have always been there; the rest are added where absent */
    const char *key;
    const char *version; /* the column that says which of those to keep, or "" */
    const char *shard_by;
};

/* A finished operation. */
extern const struct rs_ch_table rs_ch_ops;
/* All else about a piece, which is what one file holds of one rank. Also the checkpoint of its shipping. */
extern const struct rs_ch_table rs_ch_ranks;
extern const struct rs_ch_table rs_ch_findings;
/* The verdict on a run, written after its findings. */
extern const struct rs_ch_table rs_ch_verdicts;

/*
 * A piece has a list of rows for each kind of record, numbered as the kinds are, and one of operations. Each list only
 * grows, and has a table. A gap grows after it is first seen, so gaps are kept in `ranks`, and their list stays empty.
 */
enum {
    RS_CH_OPS = RS_KIND_COUNT,
    RS_CH_LISTS
};

const struct rs_ch_table *rs_ch_table_of_list(size_t list);

/* The four above have been there since the first release, and come first. */
#define RS_CH_ORIGINAL_TABLES 4
#define RS_CH_TABLES (RS_CH_ORIGINAL_TABLES + RS_KIND_COUNT - 1)
const struct rs_ch_table *rs_ch_table_at(size_t place);

extern const char *const rs_ch_type_names[];

/* `detail` is encoded as in a .rsc block, with times as distances from this. */
static inline int64_t rs_ch_detail_base(const struct rs_op *op)
{
    return op->start_ns != RS_NO_TIME && !(op->flags & RS_FLAG_DURATION_ONLY) ? op->start_ns : 0;
}
