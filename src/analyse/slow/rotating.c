/*
 * rotating: a different rank is late each time. Every job loses something to jitter, so this needs either pauses far
 * outside the jitter, as garbage collection makes, or work that varies more than any hardware does.
 */
#include "analyse/slow/inquiry.h"
#include "base/intern.h"
#include "base/units.h"

#include <math.h>

#define PERCENT 100
#define MIN_BLOCKS 12
#define MIN_PAUSES 5
#define PAUSE_SIGMAS 5.0
/* The spread of own time among equal ranks, as a share of a step, beyond which it is not jitter. */
#define MOST_JITTER 0.04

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
    return !inquiry->named[slot] && excess > inquiry->min_loss / 2 * rs_inquiry_block_ns(inquiry) &&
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
            if (rs_blocks_excess(blocks, slot)[block] > worst && !inquiry->named[slot] &&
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
    size_t lull = RS_MIN_RECURRENCES * rs_stretch_length(stretch) / laggards->blocks;
    size_t count = inquiry->blocks->count;
    return (struct rs_stretch){stretch.first < lull ? 0 : stretch.first, count - stretch.end < lull ? count : stretch.end};
}

static bool find_pauses(struct rs_inquiry *inquiry)
{
    struct laggards laggards = find_laggards(inquiry, true);
    if (laggards.blocks < MIN_PAUSES || laggards.ranks < 2) {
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

static void find_uneven_work(struct rs_inquiry *inquiry)
{
    const struct rs_blocks *blocks = inquiry->blocks;
    double noise = 0;
    for (size_t role = 0; role < inquiry->ledger->roles.list.count; role++) {
        noise = fmax(noise, blocks->noise[role]);
    }
    /* A block of several steps averages their variation away. */
    double steps = blocks->step_ns > 0 ? blocks->typical_ns / blocks->step_ns : 1;
    double variation = noise * sqrt(steps) / rs_inquiry_block_ns(inquiry);
    if (variation <= MOST_JITTER) {
        return;
    }
    struct laggards laggards = find_laggards(inquiry, false);
    laggards.stretch = (struct rs_stretch){0, blocks->count};
    if (rs_inquiry_can_replay(inquiry)) {
        rs_pricer_balance(&inquiry->pricer);
    }
    double lost_ns = rs_inquiry_price(inquiry, laggards.stretch, laggards.excess_ns);
    if (rs_inquiry_settle(inquiry, laggards.stretch, lost_ns)) {
        struct rs_finding *finding = report(inquiry, &laggards, "uneven_work", lost_ns);
        finding->summary = rs_intern_format("Work varies by %.0f%% of a step from rank to rank, and all wait for "
                                            "whichever has most; no rank is at fault.",
                                            PERCENT * variation);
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
