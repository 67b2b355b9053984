/* The summary's time, cut at steps into blocks that can be taken as independent samples. Warm-up is in none of them. */
#pragma once

#include "analyse/slow/summary.h"

#define RS_MAX_BLOCKS 128
#define RS_LOWER_QUARTILE 0.25

/* Blocks from `first` up to, but not including, `end`. */
struct rs_stretch {
    size_t first;
    size_t end;
};

struct rs_step_blocks {
    size_t count;
    size_t first_bins[RS_MAX_BLOCKS + 1]; /* these two have the end of the last as well */
    int64_t starts[RS_MAX_BLOCKS + 1];
    double time_scale; /* real time over the summary's, which is not 1 for undated operations */
    double step_ns;    /* the median step, or the mean block where there are no steps */
    double steps_each; /* in a usual block */
    bool has_warm_up;
    double warm_up_share; /* its steps over those in the blocks */
};

void rs_blocks_cut(struct rs_step_blocks *blocks, const struct rs_summary *summary, const struct rs_steps *steps);
/* A time outside the blocks falls in the nearest. */
size_t rs_block_at(const struct rs_step_blocks *blocks, int64_t ns);
/* Sums a row of the summary's `by_rank` by block. */
void rs_blocks_fold(const struct rs_step_blocks *blocks, const float *row, float *sums);
double rs_blocks_ns(const struct rs_step_blocks *blocks, struct rs_stretch stretch);

/* The stretch in which the values most exceed `floor`, in sum: the maximum subarray. Empty if none does. */
struct rs_stretch rs_best_stretch(const float *values, size_t count, double floor);
/* When a loss, given by block, began and ended. Less than `least_share` of a block is no loss. */
struct rs_stretch rs_stretch_of_loss(const struct rs_step_blocks *blocks, const float *losses, double least_share);
double rs_stretch_sum(const float *values, struct rs_stretch stretch);
double rs_stretch_quantile(const float *values, struct rs_stretch stretch, double share);
/* The deviation of one value, from the smaller changes between neighbours, so that onsets and pauses add none. */
double rs_short_term_spread(const float *values, size_t count);

static inline struct rs_stretch rs_all_blocks(const struct rs_step_blocks *blocks)
{
    return (struct rs_stretch){0, blocks->count};
}

static inline size_t rs_stretch_length(struct rs_stretch stretch)
{
    return stretch.end - stretch.first;
}

/* The least that holds both. The first may be empty. */
static inline struct rs_stretch rs_stretch_union(struct rs_stretch a, struct rs_stretch b)
{
    return a.first == a.end ? b : (struct rs_stretch){RS_MIN(a.first, b.first), RS_MAX(a.end, b.end)};
}

/* For a time on the common clock. */
static inline bool rs_stretch_holds(const struct rs_step_blocks *blocks, struct rs_stretch stretch, int64_t ns)
{
    return ns >= blocks->starts[stretch.first] && (stretch.end == blocks->count || ns < blocks->starts[stretch.end]);
}
