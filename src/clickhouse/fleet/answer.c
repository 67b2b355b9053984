#include "clickhouse/fleet/answer.h"

#include "base/units.h"
#include "write/table.h"

#define JSON_DECIMALS 6

bool rs_ch_ask(struct rs_ch_server *server, const struct rs_ch_question *question, const struct rs_ch_scope *scope,
               struct rs_ch_rows *rows, struct rs_error *error)
{
    struct rs_out sql = {0};
    question->put_query(&sql, server, scope);
    return rs_ch_select(server, &sql, rows, error);
}

static void add_cell(struct rs_table *table, enum rs_ch_cell_type type, struct rs_ch_rows *rows)
{
    if (type == RS_CH_CELL_TEXT) {
        rs_table_cell(table, rs_ch_get_text(rows));
    } else if (type == RS_CH_CELL_COUNT) {
        rs_table_cell(table, rs_show_count((int64_t)rs_ch_get_number(rows)).text);
    } else {
        double value = rs_ch_get_double(rows);
        rs_table_cellf(table, "%.*f", value > 0 && value < 1 ? 4 : 1, value);
    }
}

void rs_ch_put_answer_text(struct rs_out *out, const struct rs_ch_question *question, struct rs_ch_rows *rows,
                           bool colour)
{
    if (!rs_ch_has_row(rows)) {
        rs_printf(out, "%s\n", question->if_empty);
        return;
    }
    struct rs_table table = {0};
    for (const struct rs_ch_answer_column *column = question->columns; column->title != NULL; column++) {
        rs_table_column(&table, column->title, column->type == RS_CH_CELL_TEXT ? RS_TABLE_LEFT : RS_TABLE_RIGHT);
    }
    while (rs_ch_has_row(rows)) {
        for (const struct rs_ch_answer_column *column = question->columns; column->key != NULL; column++) {
            if (column->title != NULL) {
                add_cell(&table, column->type, rows);
            } else {
                rs_ch_get_bytes(rows);
            }
        }
    }
    rs_printf(out, "%s\n", question->title);
    rs_table_finish(&table, out, colour);
}

static void put_member(struct rs_json_writer *json, const struct rs_ch_answer_column *column, struct rs_ch_rows *rows)
{
    if (column->type == RS_CH_CELL_TEXT) {
        rs_json_put_string(json, column->key, rs_ch_get_text(rows));
    } else if (column->type == RS_CH_CELL_COUNT) {
        rs_json_put_uint(json, column->key, rs_ch_get_number(rows));
    } else {
        rs_json_put_decimal(json, column->key, rs_ch_get_double(rows), JSON_DECIMALS);
    }
}

void rs_ch_put_answer_json(struct rs_json_writer *json, const struct rs_ch_question *question, struct rs_ch_rows *rows)
{
    rs_json_begin_array(json, question->name);
    while (rs_ch_has_row(rows)) {
        rs_json_begin_object(json, NULL);
        for (const struct rs_ch_answer_column *column = question->columns; column->key != NULL; column++) {
            put_member(json, column, rows);
        }
        rs_json_end_object(json);
    }
    rs_json_end_array(json);
}
