#include "analyse/slow/blocks.h"

#include "analyse/robust.h"
#include "analyse/slow/thresholds.h"

#include <math.h>

#define LEAST_BINS_PER_BLOCK 2
#define BLOCKS_WITHOUT_STEPS 32
/* Bounds of steps that are never given up, to warm-up or to the ends. */
#define STEPS_KEPT 4
/* For normal noise: the lower quartile of the distance between two samples. */
#define QUARTILE_CHANGE_SIGMAS 0.45

/*
 * Gives when the warm-up ended. It begins by the first whole step, may skip one of the first few, and lasts as long as
 * the steps stay long. What precedes the first step counts as one.
 */
static int64_t find_warm_up(const struct rs_summary *summary, const int64_t *starts, size_t count, double usual_ns)
{
    size_t most = (size_t)fmax(RS_WARM_UP_STEPS, RS_WARM_UP_SHARE * (double)count) + 1;
    most = summary->has_forgotten ? 0 : RS_MIN(most, count - RS_MIN(count, STEPS_KEPT)) + 1;
    size_t steps = 0;
    for (size_t i = 0; i < RS_MIN(most, count) && i <= steps + ((double)i <= RS_WARM_UP_STEPS); i++) {
        double length_ns = (double)starts[i] - (double)(i > 0 ? starts[i - 1] : summary->span.first_ns);
        /* An inferred bound can lie within the last long wait, of which the next step then has a part. */
        double least = i > 0 && i == steps ? (1 + RS_WARM_UP_LENGTH) / 2 : RS_WARM_UP_LENGTH;
        steps = length_ns > least * usual_ns ? i + 1 : steps;
    }
    return steps > 0 ? starts[steps - 1] : summary->span.first_ns;
}

static void add_bound(struct rs_step_blocks *blocks, const struct rs_series *series, int64_t ns, size_t least_bins)
{
    size_t bin = rs_series_bin(series, ns);
    if (bin >= blocks->first_bins[blocks->count] + least_bins && bin + least_bins <= series->used &&
        blocks->count + 1 < RS_MAX_BLOCKS) {
        blocks->first_bins[++blocks->count] = bin;
    }
}

static double real_time_scale(const struct rs_summary *summary)
{
    double longest_ns = 0;
    for (size_t slot = 0; summary->is_undated && slot < summary->slots; slot++) {
        longest_ns = fmax(longest_ns, (double)summary->ranks[slot].budget.total_ns);
    }
    return longest_ns > 0 ? longest_ns / ((double)summary->span.last_ns - (double)summary->span.first_ns + 1) : 1;
}

void rs_blocks_cut(struct rs_step_blocks *blocks, const struct rs_summary *summary, const struct rs_steps *steps)
{
    const struct rs_series *series = &summary->by_rank;
    int64_t even[BLOCKS_WITHOUT_STEPS];
    const int64_t *starts = steps->starts.items;
    size_t count = steps->starts.count;
    double usual_ns = (double)steps->median_ns;
    if (count == 0) {
        starts = even;
        count = BLOCKS_WITHOUT_STEPS;
        usual_ns = ((double)summary->span.last_ns - (double)summary->span.first_ns) / (double)count;
        for (size_t i = 0; i < count; i++) {
            even[i] = i == 0 ? summary->span.first_ns : even[i - 1] + (int64_t)usual_ns;
        }
    }
    int64_t first_ns = find_warm_up(summary, starts, count, usual_ns);
    *blocks = (struct rs_step_blocks){.time_scale = real_time_scale(summary),
                                      .has_warm_up = first_ns > summary->span.first_ns};
    blocks->first_bins[0] = blocks->has_warm_up ? rs_series_bin(series, first_ns + series->bin_ns) : 0;
    /* Part of a step at either end joins its neighbour, unless there are too few to spare one. */
    double least_ns = steps->are_marked || count > STEPS_KEPT ? usual_ns / 2 : 0;
    size_t least_bins = (size_t)fmax(LEAST_BINS_PER_BLOCK, least_ns / (double)series->bin_ns);
    for (size_t i = 0; i < count; i++) {
        /* A mark follows the last collective of its step closely, so its bin goes with that step. */
        add_bound(blocks, series, starts[i] + series->bin_ns / (steps->are_marked ? 1 : 2), least_bins);
    }
    blocks->first_bins[++blocks->count] = series->used;
    for (size_t i = 0; i <= blocks->count; i++) {
        blocks->starts[i] = RS_MIN(rs_series_time(series, blocks->first_bins[i]), summary->span.last_ns + 1);
    }
    blocks->step_ns = fmax(usual_ns * blocks->time_scale, 1);
    size_t judged_steps = 0;
    for (size_t i = 0; i < count; i++) {
        judged_steps += starts[i] >= first_ns;
    }
    blocks->steps_each = fmax(1, floor((double)judged_steps / (double)blocks->count + 0.5));
    blocks->warm_up_share =
        (double)(count - judged_steps + (blocks->has_warm_up && !steps->are_marked)) / fmax((double)judged_steps, 1);
}

size_t rs_block_at(const struct rs_step_blocks *blocks, int64_t ns)
{
    size_t block = 0;
    while (block + 1 < blocks->count && blocks->starts[block + 1] <= ns) {
        block++;
    }
    return block;
}

void rs_blocks_fold(const struct rs_step_blocks *blocks, const float *row, float *sums)
{
    for (size_t block = 0; block < blocks->count; block++) {
        sums[block] =
            (float)rs_stretch_sum(row, (struct rs_stretch){blocks->first_bins[block], blocks->first_bins[block + 1]});
    }
}

double rs_blocks_ns(const struct rs_step_blocks *blocks, struct rs_stretch stretch)
{
    return fmax(1, blocks->time_scale * ((double)blocks->starts[stretch.end] - (double)blocks->starts[stretch.first]));
}

struct rs_stretch rs_best_stretch(const float *values, size_t count, double floor)
{
    struct rs_stretch best = {0};
    double most = 0;
    double sum = 0;
    for (size_t i = 0, first = 0; i < count; i++) {
        first = sum > 0 ? first : i;
        sum = fmax(sum, 0) + values[i] - floor;
        best = sum > most ? (struct rs_stretch){first, i + 1} : best;
        most = fmax(most, sum);
    }
    return best;
}

/* Pauses that go on throughout still begin and end some way from the ends, as far as they lie from one another. */
static struct rs_stretch widen(const struct rs_step_blocks *blocks, const float *losses, struct rs_stretch stretch)
{
    double half_mean = rs_stretch_sum(losses, stretch) / (double)rs_stretch_length(stretch) / 2;
    size_t longest = 0;
    for (size_t block = stretch.first, quiet = 0; block < stretch.end; block++) {
        quiet = losses[block] < half_mean ? quiet + 1 : 0;
        longest = RS_MAX(longest, quiet);
    }
    size_t reach = 2 * longest + (rs_stretch_length(stretch) > 1);
    /* The first steps connect, and say little. An onset needs enough before it to have been faster. */
    bool has_onset =
        stretch.first > reach && (double)stretch.first >= fmin(RS_LEAST_STEPS, (double)rs_stretch_length(stretch));
    return (struct rs_stretch){has_onset ? stretch.first : 0,
                               blocks->count - stretch.end <= reach ? blocks->count : stretch.end};
}

struct rs_stretch rs_stretch_of_loss(const struct rs_step_blocks *blocks, const float *losses, double least_share)
{
    struct rs_stretch wide = rs_best_stretch(losses, blocks->count, least_share * blocks->step_ns * blocks->steps_each);
    if (rs_stretch_length(wide) == 0) {
        return wide;
    }
    double sum = rs_stretch_sum(losses, wide);
    struct rs_stretch narrow = rs_best_stretch(losses, blocks->count, sum / (double)rs_stretch_length(wide) / 2);
    bool is_enough = rs_stretch_length(narrow) > 1 && rs_stretch_sum(losses, narrow) >= RS_NEARLY_ALL * sum;
    return widen(blocks, losses, is_enough ? narrow : wide);
}

double rs_stretch_sum(const float *values, struct rs_stretch stretch)
{
    double sum = 0;
    for (size_t i = stretch.first; i < stretch.end; i++) {
        sum += values[i];
    }
    return sum;
}

double rs_stretch_quantile(const float *values, struct rs_stretch stretch, double share)
{
    double copy[RS_MAX_BLOCKS];
    for (size_t i = stretch.first; i < stretch.end; i++) {
        copy[i - stretch.first] = values[i];
    }
    return rs_quantile(copy, rs_stretch_length(stretch), share);
}

double rs_short_term_spread(const float *values, size_t count)
{
    double changes[RS_MAX_BLOCKS];
    for (size_t i = 1; i < count; i++) {
        changes[i - 1] = fabsf(values[i] - values[i - 1]);
    }
    return count > 1 ? rs_quantile(changes, count - 1, RS_LOWER_QUARTILE) / QUARTILE_CHANGE_SIGMAS : 0;
}
