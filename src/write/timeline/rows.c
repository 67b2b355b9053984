#include "write/timeline/rows.h"

/* Only the newest rows are tried, so that thousands of unfinished operations do not take quadratic time. */
#define MAX_ROWS_TRIED 256

static struct rs_track_id add_track(struct rs_canvas *canvas, int32_t process, const char *name, size_t row)
{
    struct rs_track_id id = {process, ++canvas->last_track};
    char *numbered = row > 0 ? rs_format("%s (%zu)", name, row + 1) : NULL;
    canvas->add_track(canvas, id, numbered != NULL ? numbered : name);
    free(numbered);
    return id;
}

struct rs_track_id rs_row_for(struct rs_rows *rows, struct rs_canvas *canvas, const char *name, struct rs_span span)
{
    size_t place = *rs_map_put(&rows->places, (struct rs_key){.low = (uintptr_t)name}, (int64_t)rows->names.count);
    if (place == rows->names.count) {
        RS_VEC_PUSH(&rows->names, (rs_row_list){0});
    }
    rs_row_list *named = &rows->names.items[place];
    for (size_t i = named->count - RS_MIN(named->count, MAX_ROWS_TRIED); i < named->count; i++) {
        if (named->items[i].busy_until_ns <= span.first_ns) {
            named->items[i].busy_until_ns = span.last_ns;
            return (struct rs_track_id){rows->process, named->items[i].track};
        }
    }
    struct rs_track_id id = add_track(canvas, rows->process, name, named->count);
    RS_VEC_PUSH(named, (struct rs_row){id.track, span.last_ns});
    return id;
}

void rs_rows_free(struct rs_rows *rows)
{
    RS_VEC_FOR (named, &rows->names) {
        RS_VEC_FREE(named);
    }
    RS_VEC_FREE(&rows->names);
    rs_map_free(&rows->places);
}
