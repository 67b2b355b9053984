/* Sums by row and time bin, in fixed memory: when time outgrows the bins, neighbours merge. */
#pragma once

#include "base/vec.h"

struct rs_series {
    RS_VEC(float) cells;
    size_t width; /* the bins in a row; even, and set by the owner */
    size_t used;  /* the bins that time has reached */
    int64_t first_ns;
    int64_t bin_ns; /* 0 until it covers something */
};

/* Makes room for that many rows and for times up to `to_ns`. The first call fixes where time begins. */
void rs_series_cover(struct rs_series *series, size_t rows, int64_t from_ns, int64_t to_ns);
/* Drops the bins that end by then. */
void rs_series_forget(struct rs_series *series, int64_t before_ns);
void rs_series_free(struct rs_series *series);

static inline float *rs_series_row(const struct rs_series *series, size_t row)
{
    return &series->cells.items[row * series->width];
}

/* A time outside the series falls in the nearest bin. */
static inline size_t rs_series_bin(const struct rs_series *series, int64_t ns)
{
    double bin = ((double)ns - (double)series->first_ns) / (double)series->bin_ns;
    return bin <= 0 ? 0 : (size_t)RS_MIN(bin, (double)(series->used - 1));
}

static inline int64_t rs_series_time(const struct rs_series *series, size_t bin)
{
    return series->first_ns + (int64_t)bin * series->bin_ns;
}
