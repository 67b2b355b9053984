#include "clickhouse/tables.h"

#include "format/fields.h"

#define NAME_OF_TYPE(symbol, name) name,
const char *const rs_ch_type_names[] = {RS_CH_TYPES(NAME_OF_TYPE)};

#define FIELD_COLUMN(symbol, key, type) {key, RS_CH_##type},
#define INT_COLUMN(member, key, unknown) {key, RS_CH_INT},
#define TEXT_COLUMN(member, key) {key, RS_CH_TEXT},
#define COLUMNS(columns, added) columns, RS_COUNT_OF(columns), RS_COUNT_OF(columns) - (added)
#define COLUMNS_OF_EVERY_KIND 5

/* clang-format off */
static const struct rs_ch_column op_columns[] = {
    {"day", RS_CH_DATE},
    {"expires", RS_CH_DATE},
    {"time", RS_CH_TIME},
    {"source", RS_CH_NUMBER},  /* the id of its piece */
    {"ordinal", RS_CH_NUMBER}, /* its place among its piece's finished operations */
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
    {"record_counts", RS_CH_INTS}, /* like `op_count`, for each kind */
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
    {"cause", RS_CH_TEXT},
    {"action", RS_CH_TEXT},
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
    {"cause", RS_CH_TEXT},
    {"action", RS_CH_TEXT},
};

#define TYPE_OF_TIME RS_CH_INT
#define TYPE_OF_NUMBER RS_CH_INT
#define TYPE_OF_TEXT RS_CH_TEXT
#define TYPE_OF_PRIVATE RS_CH_BYTES
#define TYPE_OF_WORD RS_CH_TEXT
#define MEMBER_COLUMN(record, member, type, words) {#member, TYPE_OF_##type},
#define COLUMNS_OF_RANK {"rank", RS_CH_INT}, {"host", RS_CH_TEXT},
#define COLUMNS_OF_JOB
#define KIND_COLUMNS(record, list, block, owner)            \
    static const struct rs_ch_column record##_columns[] = { \
        {"day", RS_CH_DATE},                                \
        {"expires", RS_CH_DATE},                            \
        {"job", RS_CH_TEXT},                                \
        {"source", RS_CH_NUMBER},                           \
        {"ordinal", RS_CH_NUMBER},                          \
        COLUMNS_OF_##owner                                  \
        RS_FIELDS_OF_##record(MEMBER_COLUMN, record)        \
    };
RS_KINDS(KIND_COLUMNS)
/* clang-format on */

/* The kind of operation is left out of the shard's choice, so that a send meets its receive. */
const struct rs_ch_table rs_ch_ops = {"ops", COLUMNS(op_columns, 0), "job, source, ordinal", "",
                                      "job, comm, ifNull(seq, toInt64(0))"};
const struct rs_ch_table rs_ch_ranks = {"ranks", COLUMNS(rank_columns, 1), "job, source", "shipped_ns", "job"};
const struct rs_ch_table rs_ch_findings = {"findings", COLUMNS(finding_columns, 2), "job, run, ordinal", "judged_ns",
                                           "job"};
const struct rs_ch_table rs_ch_verdicts = {"verdicts", COLUMNS(verdict_columns, 2), "job, run", "judged_ns", "job"};

#define KIND_TABLE(record, list, block, owner)                                                              \
    {#list, record##_columns, RS_COUNT_OF(record##_columns), COLUMNS_OF_EVERY_KIND, "job, source, ordinal", \
     "",    "source"},
static const struct rs_ch_table kind_tables[] = {RS_KINDS(KIND_TABLE)};

const struct rs_ch_table *rs_ch_table_at(size_t place)
{
    static const struct rs_ch_table *const original[RS_CH_ORIGINAL_TABLES] = {&rs_ch_ops, &rs_ch_ranks, &rs_ch_findings,
                                                                              &rs_ch_verdicts};
    _Static_assert(RS_KIND_gap == 0, "the kinds after the first have tables");
    size_t kind = place + 1 - RS_CH_ORIGINAL_TABLES;
    return place < RS_CH_ORIGINAL_TABLES ? original[place] : &kind_tables[kind];
}

const struct rs_ch_table *rs_ch_table_of_list(size_t list)
{
    return list == RS_CH_OPS ? &rs_ch_ops : &kind_tables[list];
}
