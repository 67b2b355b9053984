#include "write/table.h"

#include "base/colour.h"
#include "base/text.h"
#include "base/units.h"
#include "format/records.h"

#include <math.h>

#define COLUMN_GAP 2
#define LEAST_SHOWN_GBS 0.001

void rs_table_column(struct rs_table *table, const char *title, enum rs_table_side side)
{
    RS_VEC_PUSH(&table->columns, (struct rs_table_column){side});
    rs_table_cell(table, title);
}

void rs_table_figure_columns(struct rs_table *table, const char *const *titles)
{
    for (; *titles != NULL; titles++) {
        rs_table_column(table, *titles, RS_TABLE_RIGHT);
    }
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

void rs_table_number(struct rs_table *table, int64_t number)
{
    if (number == RS_UNKNOWN) {
        rs_table_cell(table, NULL);
    } else {
        rs_table_cellf(table, "%lld", (long long)number);
    }
}

void rs_table_duration(struct rs_table *table, int64_t ns)
{
    struct rs_shown shown = rs_show_duration(ns);
    rs_table_cell(table, ns == RS_UNKNOWN ? NULL : shown.text);
}

void rs_table_bytes(struct rs_table *table, int64_t bytes)
{
    struct rs_shown shown = rs_show_bytes(RS_MAX(bytes, 0));
    rs_table_cell(table, bytes == RS_UNKNOWN ? NULL : shown.text);
}

void rs_table_rate(struct rs_table *table, double gbs)
{
    if (isnan(gbs)) {
        rs_table_cell(table, NULL);
    } else if (gbs > 0 && gbs < LEAST_SHOWN_GBS) {
        rs_table_cellf(table, "<%g", LEAST_SHOWN_GBS);
    } else {
        rs_table_cellf(table, "%.*f", gbs >= 1 ? 1 : 3, gbs);
    }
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

void rs_put_rows_left_out(struct rs_out *out, size_t count, const char *which)
{
    if (count > 0) {
        rs_printf(out, "and %s more%s%s; --top 0 shows all\n", rs_show_count((int64_t)count).text,
                  *which != '\0' ? " " : "", which);
    }
}
