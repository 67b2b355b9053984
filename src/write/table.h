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
/* NULL shows as "-". */
void rs_table_cell(struct rs_table *table, const char *text);
void rs_table_cellf(struct rs_table *table, const char *format, ...) RS_PRINTF(2, 3);
/* Writes the table, with bold titles if in colour, and frees it. */
void rs_table_finish(struct rs_table *table, struct rs_out *out, bool colour);
