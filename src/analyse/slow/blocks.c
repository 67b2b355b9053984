#include "analyse/slow/blocks.h"

#include "analyse/robust.h"

#include <math.h>
#include <string.h>

#define MAX_NOISE_SAMPLES 4096
/* Of a block. Clocks and schedulers are never better than this, whatever a simulator says. */
#define LEAST_NOISE 1e-4
/* If a block is nearer its neighbour than the next this many times as often as not, they share a true step. */
#define MOST_LIKENESS 1.6
#define MIN_BLOCKS_TO_MERGE 24
#define MAX_LIKENESS_SAMPLES 64

static double median_step(const rs_times *steps)
{
    if (steps->count < 2) {
        return 0;
    }
    double *lengths = rs_alloc(steps->count - 1, sizeof *lengths);
    for (size_t i = 1; i < steps->count; i++) {
        lengths[i - 1] = (double)steps->items[i] - (double)steps->items[i - 1];
    }
    double median = rs_median(lengths, steps->count - 1);
    free(lengths);
    return median;
}

/* The bins in which steps begin. Past the last step that is known they go on at the usual pace. */
static size_t find_edges(const struct rs_series *series, const rs_times *steps, double step_ns, size_t *edges)
{
    size_t count = 1;
    edges[0] = 0;
    RS_VEC_FOR (start, steps) {
        size_t bin = rs_series_bin(series, *start);
        if (bin > edges[count - 1]) {
            edges[count++] = bin;
        }
    }
    size_t pace = (size_t)fmin(ceil(step_ns / (double)series->bin_ns), (double)series->used);
    while (pace > 0 && edges[count - 1] + 2 * pace < series->used) {
        edges[count] = edges[count - 1] + pace;
        count++;
    }
    return count;
}

static void place_starts(struct rs_blocks *blocks, const struct rs_series *series, const size_t *edges, size_t count,
                         size_t stride)
{
    double lengths[RS_MAX_BLOCKS];
    blocks->count = 0;
    for (size_t i = 0; i < count; i += stride) {
        blocks->starts[blocks->count++] = rs_series_time(series, edges[i]);
    }
    blocks->starts[blocks->count] = rs_series_time(series, series->used);
    for (size_t i = 0; i < blocks->count; i++) {
        lengths[i] = (double)(blocks->starts[i + 1] - blocks->starts[i]);
    }
    blocks->typical_ns = fmax(rs_median(lengths, blocks->count), blocks->step_ns);
}

void rs_blocks_fold(const struct rs_blocks *blocks, const struct rs_series *series, size_t row, float *sums)
{
    const float *cells = rs_series_row(series, row);
    size_t block = 0;
    memset(sums, 0, blocks->count * sizeof *sums);
    for (size_t bin = 0; bin < series->used; bin++) {
        int64_t middle_ns = rs_series_time(series, bin) + series->bin_ns / 2;
        while (block + 1 < blocks->count && middle_ns >= blocks->starts[block + 1]) {
            block++;
        }
        sums[block] += cells[bin];
    }
}

static void centre_role(struct rs_blocks *blocks, const struct rs_role *role, float *levels)
{
    double *column = rs_alloc(role->slots.count, sizeof *column);
    for (size_t block = 0; block < blocks->count; block++) {
        for (size_t i = 0; i < role->slots.count; i++) {
            column[i] = rs_blocks_excess(blocks, role->slots.items[i])[block];
        }
        float centre = (float)rs_median(column, role->slots.count);
        levels[block] += centre;
        RS_VEC_FOR (slot, &role->slots) {
            blocks->excess[(size_t)*slot * blocks->count + block] -= centre;
        }
    }
    free(column);
}

/* From the change between one block and the next, so that a rank that is always slow adds none. */
static double measure_noise(const struct rs_blocks *blocks, const struct rs_role *role)
{
    double changes[MAX_NOISE_SAMPLES];
    size_t count = 0;
    size_t stride = role->slots.count * blocks->count / MAX_NOISE_SAMPLES + 1;
    for (size_t i = 0; i < role->slots.count; i += stride) {
        const float *excess = rs_blocks_excess(blocks, role->slots.items[i]);
        for (size_t block = 1; block < blocks->count && count < MAX_NOISE_SAMPLES; block++) {
            changes[count++] = excess[block] - excess[block - 1];
        }
    }
    return fmax(rs_spread(changes, count, 0) / M_SQRT2, LEAST_NOISE * blocks->typical_ns);
}

static void fill(struct rs_blocks *blocks, const struct rs_ledger *ledger)
{
    for (size_t slot = 0; slot < ledger->ranks.count; slot++) {
        rs_blocks_fold(blocks, &ledger->own, slot, &blocks->excess[slot * blocks->count]);
    }
    for (size_t role = 0; role < ledger->roles.list.count; role++) {
        float *levels = &blocks->levels[role * blocks->count];
        rs_blocks_fold(blocks, &ledger->own, ledger->ranks.count + role, levels);
        centre_role(blocks, &ledger->roles.list.items[role], levels);
        blocks->noise[role] = measure_noise(blocks, &ledger->roles.list.items[role]);
    }
}

/* By comparing the changes over one block and over two, which a lasting fault hardly affects. */
static bool neighbours_are_alike(const struct rs_blocks *blocks, size_t slots)
{
    double over_one = 0;
    double over_two = 0;
    for (size_t slot = 0; slot < slots; slot += slots / MAX_LIKENESS_SAMPLES + 1) {
        const float *excess = rs_blocks_excess(blocks, (int32_t)slot);
        for (size_t block = 2; block < blocks->count; block++) {
            float near = fabsf(excess[block] - excess[block - 1]);
            float far = fabsf(excess[block] - excess[block - 2]);
            over_one += near > far;
            over_two += far > near;
        }
    }
    return over_two > over_one * MOST_LIKENESS;
}

void rs_blocks_cut(struct rs_blocks *blocks, const struct rs_ledger *ledger, const rs_times *steps)
{
    size_t *edges = rs_alloc(ledger->own.used, sizeof *edges);
    blocks->step_ns = median_step(steps);
    size_t edge_count = find_edges(&ledger->own, steps, blocks->step_ns, edges);
    size_t room = RS_MIN(edge_count, RS_MAX_BLOCKS);
    blocks->excess = rs_alloc(ledger->ranks.count * room, sizeof *blocks->excess);
    blocks->levels = rs_alloc(ledger->roles.list.count * room, sizeof *blocks->levels);
    blocks->noise = rs_alloc(ledger->roles.list.count, sizeof *blocks->noise);
    size_t stride = (edge_count - 1) / RS_MAX_BLOCKS + 1;
    do {
        place_starts(blocks, &ledger->own, edges, edge_count, stride);
        fill(blocks, ledger);
        stride *= 2;
    } while (blocks->count >= MIN_BLOCKS_TO_MERGE && neighbours_are_alike(blocks, ledger->ranks.count));
    free(edges);
}

void rs_blocks_free(struct rs_blocks *blocks)
{
    free(blocks->excess);
    free(blocks->levels);
    free(blocks->noise);
}

size_t rs_block_at(const struct rs_blocks *blocks, int64_t ns)
{
    size_t low = 0;
    for (size_t high = blocks->count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        low = blocks->starts[middle] <= ns ? middle : low;
        high = blocks->starts[middle] <= ns ? high : middle;
    }
    return low;
}

struct rs_stretch rs_best_stretch(const float *values, size_t count, double floor)
{
    struct rs_stretch best = {0};
    double best_sum = 0;
    double sum = 0;
    for (size_t first = 0, i = 0; i < count; i++) {
        sum += values[i] - floor;
        if (sum <= 0) {
            sum = 0;
            first = i + 1;
        } else if (sum > best_sum) {
            best_sum = sum;
            best = (struct rs_stretch){first, i + 1};
        }
    }
    return best;
}

double rs_stretch_quantile(const float *values, struct rs_stretch stretch, double share)
{
    double copy[RS_MAX_BLOCKS];
    for (size_t i = stretch.first; i < stretch.end; i++) {
        copy[i - stretch.first] = values[i];
    }
    return rs_quantile(copy, rs_stretch_length(stretch), share);
}

double rs_stretch_median(const float *values, struct rs_stretch stretch)
{
    return rs_stretch_quantile(values, stretch, 0.5);
}

double rs_stretch_mean(const float *values, struct rs_stretch stretch)
{
    double sum = 0;
    for (size_t i = stretch.first; i < stretch.end; i++) {
        sum += values[i];
    }
    return stretch.end > stretch.first ? sum / (double)rs_stretch_length(stretch) : 0;
}
