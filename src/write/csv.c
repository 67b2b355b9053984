#include "write/csv.h"

#include "base/text.h"

static bool looks_like_formula(const char *text)
{
    text += strspn(text, " ");
    return *text != '\0' && strchr("=+-@", *text) != NULL;
}

/* Control characters go, so that a row is one line; an apostrophe keeps a spreadsheet from running the text. */
static void put_text(struct rs_out *out, struct rs_out *scratch, const char *text)
{
    scratch->length = 0;
    rs_put(scratch, looks_like_formula(text) ? "'" : "");
    rs_put_printable(scratch, text);
    const char *safe = rs_out_text(scratch);
    if (strpbrk(safe, ",;\"") == NULL) {
        rs_put(out, safe);
        return;
    }
    rs_put_char(out, '"');
    for (const char *at = safe; *at != '\0'; at++) {
        rs_put_bytes(out, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
        /* Where a semicolon parts the cells, these quotes do not hold one together. */
        rs_put(out, *at == ';' && looks_like_formula(at + 1) ? "'" : "");
    }
    rs_put_char(out, '"');
}

static void put_row(struct rs_out *out, struct rs_out *scratch, const struct rs_op_record *record)
{
    struct rs_field_value values[RS_FIELD_COUNT];
    rs_op_field_values(record, values);
    for (int i = 0; i < RS_FIELD_COUNT; i++) {
        if (values[i].known && rs_op_fields[i].type == RS_FIELD_TYPE_INT) {
            rs_put_int(out, values[i].integer);
        } else if (values[i].known && rs_op_fields[i].type == RS_FIELD_TYPE_DECIMAL) {
            rs_put_decimal(out, values[i].decimal, RS_FIELD_DECIMALS);
        } else if (values[i].known) {
            put_text(out, scratch, values[i].text);
        }
        rs_put_char(out, i + 1 < RS_FIELD_COUNT ? ',' : '\n');
    }
}

void rs_write_csv(struct rs_out *out, const struct rs_job *job)
{
    for (int i = 0; job->window == 0 && i < RS_FIELD_COUNT; i++) {
        rs_printf(out, "%s%c", rs_op_fields[i].key, i + 1 < RS_FIELD_COUNT ? ',' : '\n');
    }
    struct rs_out scratch = {0};
    for (size_t slot = 0; slot < job->ranks.count && out->error == 0; slot++) {
        const struct rs_rank *rank = job->ranks.items[slot];
        RS_VEC_FOR (op, &rank->ops) {
            put_row(out, &scratch, &(struct rs_op_record){&rank->who, rs_op_membership(rank, op), op, NULL});
        }
    }
    rs_out_free(&scratch);
}
