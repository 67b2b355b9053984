#include "clickhouse/tables.h"

#include "format/fields.h"

#define NAME_OF_TYPE(symbol, name) name,
const char *const rs_ch_type_names[] = {RS_CH_TYPES(NAME_OF_TYPE)};

#define FIELD_COLUMN(symbol, key, type) {key, RS_CH_##type},
#define INT_COLUMN(member, key, unknown) {key, RS_CH_INT},
#define TEXT_COLUMN(member, key) {key, RS_CH_TEXT},
#define COLUMNS(columns) columns, RS_COUNT_OF(columns)

/* clang-format off */
static const struct rs_ch_column op_columns[] = {
    {"day", RS_CH_DATE},
    {"expires", RS_CH_DATE},
    {"time", RS_CH_TIME},
    {"source", RS_CH_NUMBER},
    {"ordinal", RS_CH_NUMBER}, /* its place among its source's finished operations */
    RS_OP_FIELDS(FIELD_COLUMN)
    {"library", RS_CH_TEXT},
    {"flags", RS_CH_NUMBER},
    {"detail", RS_CH_BYTES},
};

static const struct rs_ch_column rank_columns[] = {
    {"day", RS_CH_DATE},
    {"expires", RS_CH_DATE},
    {"last_day", RS_CH_DATE},
    {"source", RS_CH_NUMBER},
    {"shipped_ns", RS_CH_NUMBER},
    {"op_count", RS_CH_NUMBER},   /* so many of its rows are known to be in `ops` */
    {"file_bytes", RS_CH_NUMBER}, /* the file's size if it had been read to its end; else 0 */
    {"segment", RS_CH_INT},       /* these two are null unless it is of a .rsc file */
    {"stream", RS_CH_INT},
    {"first_ns", RS_CH_INT},
    {"last_ns", RS_CH_INT},
    {"exit_ns", RS_CH_INT},
    RS_IDENTITY_NUMBERS(INT_COLUMN)
    RS_IDENTITY_TEXTS(TEXT_COLUMN)
    {"records", RS_CH_BYTES},
};

#define RUN_COLUMNS                \
    {"day", RS_CH_DATE},           \
    {"expires", RS_CH_DATE},       \
    {"last_day", RS_CH_DATE},      \
    {"job", RS_CH_TEXT},           \
    {"run", RS_CH_NUMBER},         \
    {"judged_ns", RS_CH_NUMBER}

static const struct rs_ch_column finding_columns[] = {
    RUN_COLUMNS,
    {"ordinal", RS_CH_NUMBER},
    {"kind", RS_CH_TEXT},
    {"ranks", RS_CH_INTS},
    {"hosts", RS_CH_TEXTS},
    {"blames_hosts", RS_CH_NUMBER},
    {"gpus", RS_CH_NUMBER},
    {"lost_ns", RS_CH_INT},
    {"summary", RS_CH_BYTES},
    {"json", RS_CH_BYTES},
};

static const struct rs_ch_column verdict_columns[] = {
    RUN_COLUMNS,
    {"fingerprint", RS_CH_NUMBER}, /* these two say what the job held when it was judged */
    {"op_count", RS_CH_NUMBER},
    {"verdict", RS_CH_TEXT},
    {"culprits", RS_CH_INTS},
    {"gpus", RS_CH_NUMBER},
    {"span_ns", RS_CH_NUMBER},
    {"lost_ns", RS_CH_NUMBER},
    {"summary", RS_CH_BYTES},
};
/* clang-format on */

/* The kind of operation is left out of the shard's choice, so that a send meets its receive. */
const struct rs_ch_table rs_ch_ops = {"ops", COLUMNS(op_columns), "job, source, ordinal", "",
                                      "job, comm, ifNull(seq, toInt64(0))"};
const struct rs_ch_table rs_ch_ranks = {"ranks", COLUMNS(rank_columns), "job, source", "shipped_ns", "job"};
const struct rs_ch_table rs_ch_findings = {"findings", COLUMNS(finding_columns), "job, run, ordinal", "judged_ns",
                                           "job"};
const struct rs_ch_table rs_ch_verdicts = {"verdicts", COLUMNS(verdict_columns), "job, run", "judged_ns", "job"};

const struct rs_ch_table *const rs_ch_tables[] = {&rs_ch_ops, &rs_ch_ranks, &rs_ch_findings, &rs_ch_verdicts, NULL};
