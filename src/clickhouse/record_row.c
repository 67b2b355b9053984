#include "clickhouse/record_row.h"

void rs_ch_put_record(struct rs_ch_block *block, const struct rs_kind *kind, const void *record)
{
    RS_FOR_FIELDS (field, kind) {
        if (rs_field_is_text(field)) {
            rs_ch_put_text(block, rs_field_text(field, record));
        } else if (field->type == RS_TYPE_WORD) {
            rs_ch_put_text(block, field->words[rs_field_number(field, record)]);
        } else {
            rs_ch_put_int_or_null(block, rs_field_number(field, record), rs_field_unknown(field));
        }
    }
}

void rs_ch_put_record_columns(struct rs_out *sql, const struct rs_ch_server *server, const struct rs_kind *kind)
{
    RS_FOR_FIELDS (field, kind) {
        bool is_string = rs_field_is_text(field) || field->type == RS_TYPE_WORD;
        const char *unknown = is_string ? "''" : "CAST(NULL AS Nullable(Int64))";
        rs_printf(sql, "%s%s", field > kind->fields ? ", " : "",
                  rs_ch_has_column(server, rs_ch_table_of_list(kind->id)->name, field->key) ? field->key : unknown);
    }
}

static int64_t get_word(struct rs_ch_rows *rows, const char *const *words)
{
    struct rs_ch_bytes name = rs_ch_get_bytes(rows);
    for (int64_t word = 0; words[word] != NULL; word++) {
        if (strlen(words[word]) == name.length && memcmp(words[word], name.data, name.length) == 0) {
            return word;
        }
    }
    return 0;
}

union rs_any_record rs_ch_get_record(struct rs_ch_rows *rows, const struct rs_kind *kind)
{
    union rs_any_record record = {0};
    RS_FOR_FIELDS (field, kind) {
        if (rs_field_is_text(field)) {
            rs_field_set_text(field, &record, rs_ch_get_text(rows));
        } else if (field->type == RS_TYPE_WORD) {
            rs_field_set_number(field, &record, get_word(rows, field->words));
        } else if (field->type == RS_TYPE_TIME) {
            rs_field_set_number(field, &record, rs_ch_get_time(rows));
        } else {
            int64_t value = rs_ch_get_int(rows, RS_UNKNOWN);
            rs_field_set_number(field, &record, RS_MAX(value, RS_UNKNOWN));
        }
    }
    return record;
}
