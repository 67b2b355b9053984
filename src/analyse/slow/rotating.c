/*
 * rotating: a different rank is late each time. Every job loses something to jitter, so this needs either pauses far
 * outside the jitter, as garbage collection makes, or work that varies more than any hardware does.
 */
#include "analyse/slow/inquiry.h"
#include "base/intern.h"
#include "base/units.h"

#include <math.h>

#define MIN_BLOCKS 12
#define MIN_PAUSES 5
#define MOST_TURNS_SHARE 0.8
#define LULL_SPACINGS 8
#define PAUSE_SIGMAS 5.0
/* The spread of own time among equal ranks, as a share of a step, beyond which it is not jitter. */
#define MOST_JITTER 0.04
#define LEAST_RISE 2.0
#define LEAST_CORRELATION 0.6
/* For normal noise: half the root of pi. */
#define SIGMAS_PER_MEAN_CHANGE 0.886

/* Which rank was furthest behind in each block. */
struct laggards {
    size_t blocks; /* in which that was a pause */
    size_t ranks;  /* distinct */
    size_t most_turns;
    double excess_ns;
    struct rs_stretch stretch;
};

static bool is_pause(const struct rs_inquiry *inquiry, int32_t slot, size_t block)
{
    double excess = rs_blocks_excess(inquiry->blocks, slot)[block];
    return !inquiry->suspected[slot] && excess > inquiry->min_loss / 2 * rs_inquiry_block_ns(inquiry) &&
           excess > PAUSE_SIGMAS * inquiry->blocks->noise[inquiry->ledger->roles.of_slot[slot]];
}

static struct laggards find_laggards(const struct rs_inquiry *inquiry, bool only_pauses)
{
    const struct rs_blocks *blocks = inquiry->blocks;
    struct laggards laggards = {0};
    size_t *turns = rs_alloc(inquiry->ledger->ranks.count, sizeof *turns);
    for (size_t block = 0; block < blocks->count; block++) {
        int32_t last = RS_UNKNOWN;
        double worst = 0;
        for (int32_t slot = 0; (size_t)slot < inquiry->ledger->ranks.count; slot++) {
            if (rs_blocks_excess(blocks, slot)[block] > worst && !inquiry->suspected[slot] &&
                (!only_pauses || is_pause(inquiry, slot, block))) {
                worst = rs_blocks_excess(blocks, slot)[block];
                last = slot;
            }
        }
        if (last != RS_UNKNOWN) {
            laggards.blocks++;
            laggards.ranks += turns[last]++ == 0;
            laggards.most_turns = RS_MAX(laggards.most_turns, turns[last]);
            laggards.excess_ns += worst;
            laggards.stretch = rs_stretch_union(laggards.stretch, (struct rs_stretch){block, block + 1});
        }
    }
    free(turns);
    return laggards;
}

static bool takes_turns(const struct laggards *laggards)
{
    return (double)laggards->most_turns < MOST_TURNS_SHARE * (double)laggards->blocks;
}

static struct rs_finding *report(struct rs_inquiry *inquiry, const struct laggards *laggards, const char *pattern,
                                 double lost_ns)
{
    struct rs_finding *finding = rs_inquiry_report(inquiry, RS_FINDING_ROTATING, laggards->stretch, lost_ns);
    rs_finding_add_reason(finding, "In %zu %s, %zu different ranks were furthest behind, none more than %zu times.",
                          laggards->blocks, rs_inquiry_block_name(inquiry), laggards->ranks, laggards->most_turns);
    rs_finding_add_text(finding, "pattern", pattern);
    rs_finding_add_int(finding, "ranks_involved", (int64_t)laggards->ranks);
    return finding;
}

/* The first and last pause of a run that goes on throughout still lie some way from the ends. */
static struct rs_stretch stretch_of_pauses(const struct rs_inquiry *inquiry, const struct laggards *laggards)
{
    struct rs_stretch stretch = rs_inquiry_widen(inquiry, laggards->stretch);
    size_t lull = LULL_SPACINGS * rs_stretch_length(stretch) / laggards->blocks;
    size_t count = inquiry->blocks->count;
    return (struct rs_stretch){stretch.first < lull ? 0 : stretch.first,
                               count - stretch.end < lull ? count : stretch.end};
}

static bool find_pauses(struct rs_inquiry *inquiry)
{
    struct laggards laggards = find_laggards(inquiry, true);
    if (laggards.blocks < MIN_PAUSES || !takes_turns(&laggards)) {
        return false;
    }
    size_t blocks = inquiry->blocks->count;
    bool *cells = rs_alloc(inquiry->ledger->ranks.count * blocks, sizeof *cells);
    for (size_t cell = 0; cell < inquiry->ledger->ranks.count * blocks; cell++) {
        cells[cell] = is_pause(inquiry, (int32_t)(cell / blocks), cell % blocks);
    }
    if (rs_inquiry_can_replay(inquiry)) {
        rs_pricer_level(&inquiry->pricer, cells);
    }
    free(cells);
    laggards.stretch = stretch_of_pauses(inquiry, &laggards);
    double lost_ns = rs_inquiry_price(inquiry, laggards.stretch, laggards.excess_ns);
    if (!rs_inquiry_settle(inquiry, laggards.stretch, lost_ns)) {
        return false;
    }
    struct rs_finding *finding = report(inquiry, &laggards, "pauses", lost_ns);
    finding->summary = rs_intern_format("Ranks take turns to fall about %s behind; no rank is at fault.",
                                        rs_show_duration((int64_t)(laggards.excess_ns / (double)laggards.blocks)).text);
    finding->advice = "Look for garbage collection (collect on all ranks at once), data loading and uneven batches.";
    return true;
}

/* In each block: how much the ranks' own time changed from the block before, as a share of a step. */
static void measure_variation(const struct rs_inquiry *inquiry, float *variation)
{
    const struct rs_blocks *blocks = inquiry->blocks;
    /* A block of several steps averages their variation away. */
    double steps = blocks->step_ns > 0 ? blocks->typical_ns / blocks->step_ns : 1;
    double scale =
        SIGMAS_PER_MEAN_CHANGE * sqrt(steps) / rs_inquiry_block_ns(inquiry) / (double)inquiry->ledger->ranks.count;
    memset(variation, 0, blocks->count * sizeof *variation);
    for (int32_t slot = 0; (size_t)slot < inquiry->ledger->ranks.count; slot++) {
        const float *excess = rs_blocks_excess(blocks, slot);
        for (size_t block = 1; !inquiry->suspected[slot] && block < blocks->count; block++) {
            variation[block] += (float)scale * fabsf(excess[block] - excess[block - 1]);
        }
    }
    variation[0] = variation[1];
}

static bool vary_together(const struct rs_blocks *blocks, int32_t a, int32_t b)
{
    double sums[3] = {0};
    for (size_t block = 1; block < blocks->count; block++) {
        double x = rs_blocks_excess(blocks, a)[block] - rs_blocks_excess(blocks, a)[block - 1];
        double y = rs_blocks_excess(blocks, b)[block] - rs_blocks_excess(blocks, b)[block - 1];
        sums[0] += x * y;
        sums[1] += x * x;
        sums[2] += y * y;
    }
    return sums[0] > LEAST_CORRELATION * sqrt(sums[1] * sums[2]);
}

/* The ranks that work on one batch vary together, as the jitter of separate GPUs does not. */
static bool follows_the_data(const struct rs_inquiry *inquiry)
{
    const struct rs_ledger *ledger = inquiry->ledger;
    size_t together = 0;
    RS_VEC_FOR (route, &ledger->routes) {
        struct rs_slots slots = rs_route_slots(ledger, route);
        bool all = slots.count > 1;
        for (size_t i = 1; all && i < slots.count; i++) {
            all = vary_together(inquiry->blocks, slots.items[0], slots.items[i]);
        }
        together += all ? slots.count : 0;
    }
    return 2 * together >= ledger->ranks.count;
}

/* The stretch in which work varies more than jitter explains. Empty if there is none. */
static struct rs_stretch uneven_stretch(const struct rs_inquiry *inquiry, const float *variation)
{
    const struct rs_stretch all = {0, inquiry->blocks->count};
    double overall = rs_stretch_median(variation, all);
    struct rs_stretch late = {rs_best_stretch(variation, all.end, rs_stretch_mean(variation, all) / 2).first, all.end};
    double before = rs_stretch_mean(variation, (struct rs_stretch){0, late.first});
    if (late.first > RS_MIN_RECURRENCES && rs_stretch_length(late) >= MIN_BLOCKS &&
        rs_stretch_median(variation, late) > LEAST_RISE * before) {
        return late;
    }
    bool uneven = overall > MOST_JITTER || (overall > inquiry->min_loss / 4 && follows_the_data(inquiry));
    return uneven ? all : (struct rs_stretch){0};
}

static void find_uneven_work(struct rs_inquiry *inquiry)
{
    float variations[RS_MAX_BLOCKS];
    measure_variation(inquiry, variations);
    struct laggards laggards = find_laggards(inquiry, false);
    laggards.stretch = uneven_stretch(inquiry, variations);
    if (rs_stretch_length(laggards.stretch) == 0 || !takes_turns(&laggards)) {
        return;
    }
    if (rs_inquiry_can_replay(inquiry)) {
        rs_pricer_balance(&inquiry->pricer);
    }
    double lost_ns = rs_inquiry_price(inquiry, laggards.stretch, laggards.excess_ns);
    if (rs_inquiry_settle(inquiry, laggards.stretch, lost_ns)) {
        double variation = rs_stretch_mean(variations, laggards.stretch);
        struct rs_finding *finding = report(inquiry, &laggards, "uneven_work", lost_ns);
        finding->summary = rs_intern_format("Work varies by %.0f%% of a step from rank to rank, and all wait for "
                                            "whichever has most; no rank is at fault.",
                                            RS_PERCENT * variation);
        finding->advice = "Balance the batches across ranks (sequence lengths, expert routing). Replacing hosts will "
                          "not help.";
        rs_finding_add_decimal(finding, "variation", variation);
    }
}

void rs_find_rotating(struct rs_inquiry *inquiry)
{
    if (inquiry->blocks->count >= MIN_BLOCKS && !find_pauses(inquiry)) {
        find_uneven_work(inquiry);
    }
}
