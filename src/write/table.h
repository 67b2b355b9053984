/* A table of text with aligned columns. Cells are made safe for a terminal. A zeroed table is empty. */
#pragma once

#include "base/out.h"
#include "base/vec.h"

enum rs_table_side {
    RS_TABLE_LEFT,
    RS_TABLE_RIGHT,
};

struct rs_table_column {
    enum rs_table_side side;
    size_t width;
};

struct rs_table {
    RS_VEC(struct rs_table_column) columns;
    RS_VEC(char *) cells; /* row by row, the titles first */
};

/* Add all the columns first, then the cells in reading order. */
void rs_table_column(struct rs_table *table, const char *title, enum rs_table_side side);
/* Columns of figures, whose titles end with NULL. */
void rs_table_figure_columns(struct rs_table *table, const char *const *titles);
/* NULL shows as "-". */
void rs_table_cell(struct rs_table *table, const char *text);
void rs_table_cellf(struct rs_table *table, const char *format, ...) RS_PRINTF(2, 3);
/* RS_UNKNOWN shows as "-", and so does a rate of NaN. */
void rs_table_number(struct rs_table *table, int64_t number);
void rs_table_duration(struct rs_table *table, int64_t ns);
void rs_table_bytes(struct rs_table *table, int64_t bytes);
void rs_table_rate(struct rs_table *table, double gbs);
/* Writes the table, with bold titles if in colour, and frees it. */
void rs_table_finish(struct rs_table *table, struct rs_out *out, bool colour);

/* How many of `count` rows --top shows. */
static inline size_t rs_rows_shown(size_t top, size_t count)
{
    return top == 0 ? count : RS_MIN(count, top);
}

/* Of `count` sorted rows of which only `shown` fit, the first and the last are taken. */
static inline size_t rs_extreme_row(size_t row, size_t shown, size_t count)
{
    return 2 * row < shown ? row : count - shown + row;
}

/* Says how many rows were left out, if any. `which` follows "and 3 more", and may be empty. */
void rs_put_rows_left_out(struct rs_out *out, size_t count, const char *which);
