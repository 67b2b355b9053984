#include "write/table.h"

#include "base/colour.h"
#include "base/text.h"

#define COLUMN_GAP 2

void rs_table_column(struct rs_table *table, const char *title, enum rs_table_side side)
{
    RS_VEC_PUSH(&table->columns, (struct rs_table_column){side});
    rs_table_cell(table, title);
}

void rs_table_cell(struct rs_table *table, const char *text)
{
    struct rs_out safe = {0};
    rs_put_printable(&safe, text != NULL ? text : "-");
    char *cell = rs_format("%s", rs_out_text(&safe));
    rs_out_free(&safe);
    struct rs_table_column *column = &table->columns.items[table->cells.count % table->columns.count];
    column->width = RS_MAX(column->width, rs_text_width(cell));
    RS_VEC_PUSH(&table->cells, cell);
}

void rs_table_cellf(struct rs_table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = rs_vformat(format, arguments);
    va_end(arguments);
    rs_table_cell(table, text);
    free(text);
}

/* Padding is written only in front of a cell, so that no line ends in spaces. */
static void put_row(const struct rs_table *table, char *const *cells, struct rs_out *out)
{
    size_t owed = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct rs_table_column *column = &table->columns.items[i];
        size_t spare = column->width - rs_text_width(cells[i]);
        owed += column->side == RS_TABLE_RIGHT ? spare : 0;
        if (*cells[i] != '\0') {
            rs_printf(out, "%*s%s", (int)owed, "", cells[i]);
            owed = 0;
        }
        owed += COLUMN_GAP + (column->side == RS_TABLE_LEFT ? spare : 0);
    }
}

void rs_table_finish(struct rs_table *table, struct rs_out *out, bool colour)
{
    for (size_t first = 0; first < table->cells.count; first += table->columns.count) {
        bool bold = colour && first == 0;
        rs_put(out, bold ? RS_BOLD : "");
        put_row(table, &table->cells.items[first], out);
        rs_put(out, bold ? RS_PLAIN "\n" : "\n");
    }
    RS_VEC_FOR (cell, &table->cells) {
        free(*cell);
    }
    RS_VEC_FREE(&table->cells);
    RS_VEC_FREE(&table->columns);
}
