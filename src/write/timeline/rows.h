/* Gives the slices of one rank their tracks. Viewers cannot show an overlap, so a name may need several rows. */
#pragma once

#include "write/timeline/canvas.h"

struct rs_row {
    int32_t track;
    int64_t busy_until_ns;
};

typedef RS_VEC(struct rs_row) rs_row_list;

/* Zeroed but for `process`, it has none. */
struct rs_rows {
    int32_t process;
    struct rs_map places; /* an interned name to its place in `names` */
    RS_VEC(rs_row_list) names;
};

/* A track of that name, which is interned, that is free from the start of the span on. */
struct rs_track_id rs_row_for(struct rs_rows *rows, struct rs_canvas *canvas, const char *name, struct rs_span span);
void rs_rows_free(struct rs_rows *rows);
