#include "analyse/slow/series.h"

#include <string.h>

/* Years. It keeps the end of the last bin within 64 bits whatever the stamps say. */
#define MAX_SPAN_NS 1e18

static void merge_neighbours(struct rs_series *series)
{
    size_t half = series->width / 2;
    for (size_t row = 0; row < series->cells.count / series->width; row++) {
        float *cells = rs_series_row(series, row);
        for (size_t i = 0; i < half; i++) {
            cells[i] = cells[2 * i] + cells[2 * i + 1];
        }
        memset(cells + half, 0, half * sizeof *cells);
    }
    series->bin_ns *= 2;
    series->used = (series->used + 1) / 2;
}

void rs_series_cover(struct rs_series *series, size_t rows, int64_t from_ns, int64_t to_ns)
{
    if (rows * series->width > series->cells.count) {
        size_t added = rows * series->width - series->cells.count;
        RS_VEC_RESERVE(&series->cells, added);
        memset(series->cells.items + series->cells.count, 0, added * sizeof(float));
        series->cells.count += added;
    }
    series->first_ns = series->bin_ns == 0 ? from_ns : series->first_ns;
    double span = RS_MAX(0, RS_MIN((double)to_ns - (double)series->first_ns, MAX_SPAN_NS));
    if (series->bin_ns == 0) {
        series->bin_ns = (int64_t)(span / (double)series->width) + 1;
    }
    while ((int64_t)span / series->bin_ns >= (int64_t)series->width) {
        merge_neighbours(series);
    }
    series->used = RS_MAX(series->used, (size_t)((int64_t)span / series->bin_ns) + 1);
}

void rs_series_forget(struct rs_series *series, int64_t before_ns)
{
    size_t dropped = rs_series_bin(series, before_ns);
    for (size_t row = 0; dropped > 0 && row < series->cells.count / series->width; row++) {
        float *cells = rs_series_row(series, row);
        memmove(cells, cells + dropped, (series->used - dropped) * sizeof *cells);
        memset(cells + series->used - dropped, 0, dropped * sizeof *cells);
    }
    series->first_ns = rs_series_time(series, dropped);
    series->used -= dropped;
}

void rs_series_free(struct rs_series *series)
{
    RS_VEC_FREE(&series->cells);
}
