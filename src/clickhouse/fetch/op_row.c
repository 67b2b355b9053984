#include "clickhouse/fetch/op_row.h"

#include "base/intern.h"
#include "clickhouse/tables.h"

static uint8_t timing_named(const char *name)
{
    for (int timing = 0; name != NULL && timing < RS_TIMINGS; timing++) {
        if (strcmp(name, rs_timing_names[timing]) == 0) {
            return (uint8_t)timing;
        }
    }
    return RS_TIMING_UNSTATED;
}

/* Gives whether it differs from the row before, and then its text. */
static bool get_new_word(struct rs_ch_op_row *row, enum rs_ch_word word, struct rs_ch_rows *rows, const char **text)
{
    struct rs_ch_bytes now = rs_ch_get_bytes(rows);
    const char *before = row->words[word];
    if (before != NULL && strlen(before) == now.length && memcmp(before, now.data, now.length) == 0) {
        return false;
    }
    row->words[word] = rs_intern_bytes(now.data, strnlen(now.data, now.length));
    *text = now.length > 0 ? row->words[word] : NULL;
    return true;
}

static void get_name(struct rs_ch_op_row *row, enum rs_ch_word word, struct rs_ch_rows *rows, enum rs_name_set set,
                     uint8_t *id)
{
    const char *text = NULL;
    if (get_new_word(row, word, rows, &text)) {
        *id = rs_name_id(set, text);
    }
}

static void get_words(struct rs_ch_op_row *row, struct rs_ch_rows *rows)
{
    const char *timing = NULL;
    get_new_word(row, RS_CH_WORD_COMM, rows, &row->comm);
    get_name(row, RS_CH_WORD_OP, rows, RS_NAMES_OP, &row->op.kind);
    if (get_new_word(row, RS_CH_WORD_TIMING, rows, &timing)) {
        row->op.timing = timing_named(timing);
    }
    get_name(row, RS_CH_WORD_DTYPE, rows, RS_NAMES_DTYPE, &row->op.dtype);
    get_name(row, RS_CH_WORD_ALGO, rows, RS_NAMES_ALGO, &row->op.algo);
    get_name(row, RS_CH_WORD_PROTO, rows, RS_NAMES_PROTO, &row->op.proto);
}

static int64_t get_amount(struct rs_ch_rows *rows, int64_t if_null, int64_t most)
{
    int64_t value = rs_ch_get_int(rows, if_null);
    rows->broken |= value != if_null && (value < 0 || value > most);
    return rows->broken ? if_null : value;
}

static void get_times(struct rs_op *op, struct rs_ch_rows *rows)
{
    op->enqueue_ns = rs_ch_get_time(rows);
    op->start_ns = rs_ch_get_time(rows);
    op->end_ns = rs_ch_get_time(rows);
    int64_t dur_ns = rs_ch_get_time(rows);
    if ((op->flags & RS_FLAG_DURATION_ONLY) && dur_ns >= 0) {
        op->start_ns = op->enqueue_ns != RS_NO_TIME ? op->enqueue_ns : 0;
        op->end_ns = RS_MIN(op->start_ns + dur_ns, RS_MAX_TIME - 1);
    }
}

void rs_ch_op_row_get(struct rs_ch_op_row *row, struct rs_ch_rows *rows)
{
    struct rs_op *op = &row->op;
    row->ordinal = rs_ch_get_number(rows);
    op->flags = rs_ch_get_number(rows) & ((1U << RS_FLAG_BITS) - 1);
    get_words(row, rows);
    op->seq = get_amount(rows, RS_UNKNOWN, INT64_MAX);
    op->peer = (int32_t)get_amount(rows, RS_UNKNOWN, RS_MAX_RANKS - 1);
    op->bytes = get_amount(rows, RS_UNKNOWN, RS_MAX_BYTES);
    op->channels = (uint16_t)get_amount(rows, 0, UINT16_MAX);
    get_times(op, rows);
    struct rs_ch_bytes detail = rs_ch_get_bytes(rows);
    row->has_detail = detail.length > 0;
    if (row->has_detail) {
        struct rs_wire wire = {detail.data, detail.data + detail.length};
        row->detail = rs_rsc_get_detail(&wire, rs_ch_detail_base(op), &row->children);
        rows->broken |= wire.broken;
    }
}

void rs_ch_op_row_append_to(const struct rs_ch_op_row *row, struct rs_rank *rank)
{
    struct rs_op *op = RS_VEC_PUSH(&rank->ops, row->op);
    op->comm = rs_rank_join(rank, &(struct rs_membership){.id = row->comm, .rank = RS_UNKNOWN, .size = RS_UNKNOWN});
    op->detail = row->has_detail ? rs_rank_add_detail(rank, &row->detail) : 0;
}
