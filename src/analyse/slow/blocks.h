/* The ledger's own time, cut at steps into blocks that can be taken as independent samples. */
#pragma once

#include "analyse/slow/steps.h"

#define RS_MAX_BLOCKS 128

/* Blocks from `first` up to, but not including, `end`. */
struct rs_stretch {
    size_t first;
    size_t end;
};

struct rs_blocks {
    size_t count;
    int64_t starts[RS_MAX_BLOCKS + 1]; /* with the end of the last */
    double typical_ns;
    double step_ns; /* the median; 0 if no steps were found */
    float *excess;  /* by slot and block: own time beyond that of the role's median rank */
    float *levels;  /* by role and block: the own time of that rank */
    double *noise;  /* by role: how much excess varies among ordinary ranks; never 0 */
};

/* The ledger must have some own time. */
void rs_blocks_cut(struct rs_blocks *blocks, const struct rs_ledger *ledger, const rs_times *steps);
void rs_blocks_free(struct rs_blocks *blocks);
size_t rs_block_at(const struct rs_blocks *blocks, int64_t ns);
/* Sums a row of any series by block. */
void rs_blocks_fold(const struct rs_blocks *blocks, const struct rs_series *series, size_t row, float *sums);

/* The stretch in which the values most exceed `floor`, in sum. Empty if none does. */
struct rs_stretch rs_best_stretch(const float *values, size_t count, double floor);
double rs_stretch_median(const float *values, struct rs_stretch stretch);
double rs_stretch_quantile(const float *values, struct rs_stretch stretch, double share);
double rs_stretch_mean(const float *values, struct rs_stretch stretch);

static inline const float *rs_blocks_excess(const struct rs_blocks *blocks, int32_t slot)
{
    return &blocks->excess[(size_t)slot * blocks->count];
}

static inline size_t rs_stretch_length(struct rs_stretch stretch)
{
    return stretch.end - stretch.first;
}

static inline bool rs_stretch_has(struct rs_stretch stretch, size_t block)
{
    return block >= stretch.first && block < stretch.end;
}

/* The least that holds both. The first may be empty. */
static inline struct rs_stretch rs_stretch_union(struct rs_stretch a, struct rs_stretch b)
{
    return a.first == a.end ? b : (struct rs_stretch){RS_MIN(a.first, b.first), RS_MAX(a.end, b.end)};
}
