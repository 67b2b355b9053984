/*
 * If no rank is at fault, then in each block any rank of a role is as likely as any other to have any of the role's
 * own times. So bet on a rank, block after block, at odds that are fair for the times that the block really had: the
 * chance of multiplying the stake by k is at most 1/k, whatever the noise looks like. Pauses that move from rank to
 * rank win nothing, and a rank that is slow only now and then still does.
 */
#include "analyse/slow/suspects.h"

#include "analyse/robust.h"

#include <math.h>

/* The chance of accusing any rank of a healthy job, at most. */
#define FALSE_ALARM_RATE 0.002
/* Bets are tried at this many scales around the suspect's excess, each this many times the last. */
#define BETS 4
#define BET_RATIO 3.0
#define SCALES 48
/* Caps the weight of one wild time, and what one block can lose. */
#define MAX_EXPONENT 6.0
#define STAKE_HELD_BACK 0.05
/* Ranks always differ a little. A suspect must lie this far outside the spread of the others. */
#define RANK_SPREADS 4.0
#define MIN_RANKS_FOR_SPREAD 8
#define ONE_SIGMA_BELOW 0.16
/* Standing clear is being this far outside the noise for this many blocks running. */
#define CLEAR_SIGMAS 6.0
#define CLEAR_BLOCKS 8
#define MIN_TURNS 3
/* A trace of fewer blocks cannot win the bet, so there a rank must be far behind, alone, in every one of them. */
#define SHORT_TRACE_BLOCKS 12
#define GLARING_SHARE 0.1
#define GLARING_RATIO 2.0
#define STEADY_RATIO 3.0
#define GLARING_TOTAL_NS (30 * RS_MS)

struct court {
    const struct rs_inquiry *inquiry;
    const struct rs_role *role;
    double *fair_prices[SCALES]; /* by scale and block; made when first needed */
    double least_mean_ns;        /* over the whole trace */
};

static double payout(double excess_ns, double scale_ns)
{
    return exp(fmax(-MAX_EXPONENT, fmin(excess_ns / scale_ns, MAX_EXPONENT)));
}

static const double *fair_prices(struct court *court, int scale)
{
    const struct rs_blocks *blocks = court->inquiry->blocks;
    if (court->fair_prices[scale] == NULL) {
        double *prices = rs_alloc(blocks->count, sizeof *prices);
        double scale_ns = pow(BET_RATIO, scale);
        RS_VEC_FOR (slot, &court->role->slots) {
            for (size_t block = 0; block < blocks->count; block++) {
                prices[block] +=
                    payout(rs_blocks_excess(blocks, *slot)[block], scale_ns) / (double)court->role->slots.count;
            }
        }
        court->fair_prices[scale] = prices;
    }
    return court->fair_prices[scale];
}

/* The logarithm of what the best bet on the suspect would have won. */
static double winnings(struct court *court, const struct rs_suspect *suspect)
{
    const float *excess = rs_blocks_excess(court->inquiry->blocks, suspect->slot);
    int largest = (int)fmin(round(log(fmax(suspect->excess_ns, 1)) / log(BET_RATIO)) + 1, SCALES - 1);
    double best = 0;
    for (int scale = RS_MAX(largest - BETS + 1, 0); scale <= largest; scale++) {
        const double *prices = fair_prices(court, scale);
        double won = 0;
        for (size_t block = suspect->stretch.first; block < suspect->stretch.end; block++) {
            double odds = payout(excess[block], pow(BET_RATIO, scale)) / prices[block];
            won += log(STAKE_HELD_BACK + (1 - STAKE_HELD_BACK) * odds);
        }
        best = fmax(best, won);
    }
    return best;
}

/* Each rank, bet and choice of ends is one more chance to be wrong. */
static bool beats_chance(struct court *court, const struct rs_suspect *suspect)
{
    size_t blocks = court->inquiry->blocks->count;
    double chances = (double)court->inquiry->ledger->ranks.count * BETS;
    chances *= suspect->stretch.first > 0 ? (double)blocks : 1;
    chances *= suspect->stretch.end < blocks ? (double)blocks : 1;
    return winnings(court, suspect) >= log(chances / FALSE_ALARM_RATE);
}

/* From the quicker half of the ranks, which no fault is in. */
static double least_mean(const struct rs_blocks *blocks, const struct rs_role *role)
{
    if (role->slots.count < MIN_RANKS_FOR_SPREAD) {
        return -INFINITY;
    }
    double *means = rs_alloc(role->slots.count, sizeof *means);
    for (size_t i = 0; i < role->slots.count; i++) {
        means[i] =
            rs_stretch_mean(rs_blocks_excess(blocks, role->slots.items[i]), (struct rs_stretch){0, blocks->count});
    }
    double median = rs_median(means, role->slots.count);
    double spread = median - rs_quantile(means, role->slots.count, ONE_SIGMA_BELOW);
    free(means);
    return median + RANK_SPREADS * spread;
}

/* Its stretch is empty if the rank is never far enough behind to matter. */
static struct rs_suspect outline(const struct rs_inquiry *inquiry, int32_t slot)
{
    const struct rs_blocks *blocks = inquiry->blocks;
    const float *excess = rs_blocks_excess(blocks, slot);
    double floor = inquiry->min_loss / 2 * rs_inquiry_block_ns(inquiry);
    struct rs_stretch stretch = rs_best_stretch(excess, blocks->count, floor);
    struct rs_stretch tighter =
        rs_best_stretch(excess, blocks->count, fmax(floor, rs_stretch_mean(excess, stretch) / 2));
    stretch = rs_stretch_length(tighter) >= RS_MIN_RECURRENCES ? tighter : stretch;
    return (struct rs_suspect){slot, stretch, rs_stretch_mean(excess, stretch)};
}

/* An end of the stretch is real only if the rank is clearly better beyond it. */
static struct rs_stretch true_stretch(const struct rs_inquiry *inquiry, const struct rs_suspect *suspect)
{
    const float *excess = rs_blocks_excess(inquiry->blocks, suspect->slot);
    size_t count = inquiry->blocks->count;
    struct rs_stretch stretch = rs_inquiry_widen(inquiry, suspect->stretch);
    size_t hits = 0;
    for (size_t block = suspect->stretch.first; block < suspect->stretch.end; block++) {
        hits += excess[block] > suspect->excess_ns / 2;
    }
    /* A fault that strikes now and then is not over just because it has not struck lately. */
    size_t lull = 2 * rs_stretch_length(suspect->stretch) / RS_MAX(hits, 1);
    double clearly_less = suspect->excess_ns / 3;
    if (stretch.first < lull || rs_stretch_mean(excess, (struct rs_stretch){0, stretch.first}) > clearly_less) {
        stretch.first = 0;
    }
    if (count - stretch.end < lull || rs_stretch_mean(excess, (struct rs_stretch){stretch.end, count}) > clearly_less) {
        stretch.end = count;
    }
    return stretch;
}

static bool is_behind_throughout(const struct rs_inquiry *inquiry, const struct rs_suspect *suspect)
{
    const struct rs_blocks *blocks = inquiry->blocks;
    size_t length = rs_stretch_length(suspect->stretch);
    bool throughout = 2 * length >= blocks->count && suspect->stretch.end + 1 >= blocks->count;
    for (size_t block = suspect->stretch.first; block < suspect->stretch.end; block++) {
        throughout &= rs_blocks_excess(blocks, suspect->slot)[block] * STEADY_RATIO >= suspect->excess_ns;
    }
    return throughout && blocks->count < SHORT_TRACE_BLOCKS &&
           suspect->excess_ns * (double)length >= GLARING_TOTAL_NS &&
           suspect->excess_ns >= GLARING_SHARE * rs_inquiry_block_ns(inquiry);
}

/* The most that any other rank is ever behind, leaving out those that are so throughout. */
static double worst_passing_delay(const struct rs_inquiry *inquiry)
{
    double worst = 0;
    for (int32_t slot = 0; (size_t)slot < inquiry->ledger->ranks.count; slot++) {
        struct rs_suspect other = outline(inquiry, slot);
        for (size_t block = 0; !is_behind_throughout(inquiry, &other) && block < inquiry->blocks->count; block++) {
            worst = fmax(worst, rs_blocks_excess(inquiry->blocks, slot)[block]);
        }
    }
    return worst;
}

/* With half of a role slow, a bet wins little. But no moving cause keeps a rank this far outside the noise for long. */
static bool stands_clear(const struct rs_inquiry *inquiry, const struct rs_suspect *suspect)
{
    double least_ns = CLEAR_SIGMAS * inquiry->blocks->noise[inquiry->ledger->roles.of_slot[suspect->slot]];
    size_t run = 0;
    for (size_t block = suspect->stretch.first; block < suspect->stretch.end && run < CLEAR_BLOCKS; block++) {
        bool clear = rs_blocks_excess(inquiry->blocks, suspect->slot)[block] > fmax(least_ns, suspect->excess_ns / 2);
        run = clear ? run + 1 : 0;
    }
    return run == CLEAR_BLOCKS;
}

static void try_rank(struct court *court, int32_t slot, double passing_delay_ns, rs_suspects *suspects)
{
    const struct rs_inquiry *inquiry = court->inquiry;
    struct rs_suspect suspect = outline(inquiry, slot);
    if (rs_stretch_length(suspect.stretch) == 0 || suspect.excess_ns <= court->least_mean_ns) {
        return;
    }
    bool behind = is_behind_throughout(inquiry, &suspect);
    bool glaring = behind && suspect.excess_ns >= GLARING_RATIO * passing_delay_ns;
    bool recurs = rs_stretch_length(suspect.stretch) >= RS_MIN_RECURRENCES;
    suspect.stretch = true_stretch(inquiry, &suspect);
    suspect.excess_ns = rs_stretch_mean(rs_blocks_excess(inquiry->blocks, slot), suspect.stretch);
    bool outlying = recurs && suspect.excess_ns > court->least_mean_ns;
    suspect.proven =
        (recurs && glaring) || (outlying && (stands_clear(inquiry, &suspect) || beats_chance(court, &suspect)));
    if (suspect.proven || behind) {
        RS_VEC_PUSH(suspects, suspect);
    }
}

static bool is_brief(const struct rs_inquiry *inquiry, const struct rs_suspect *suspect)
{
    return rs_stretch_length(suspect->stretch) * MIN_TURNS < inquiry->blocks->count;
}

/* Brief spells that end at several different times are one cause that moves from rank to rank. */
static void release_those_taking_turns(const struct rs_inquiry *inquiry, rs_suspects *suspects)
{
    size_t turns = 0;
    for (size_t block = 0; block < inquiry->blocks->count; turns++) {
        size_t next_end = SIZE_MAX;
        RS_VEC_FOR (suspect, suspects) {
            bool later =
                is_brief(inquiry, suspect) && suspect->stretch.first + 1 >= block && suspect->stretch.end > block;
            next_end = later ? RS_MIN(next_end, suspect->stretch.end) : next_end;
        }
        if (next_end == SIZE_MAX) {
            break;
        }
        block = next_end;
    }
    size_t kept = 0;
    RS_VEC_FOR (suspect, suspects) {
        if (turns < MIN_TURNS || !is_brief(inquiry, suspect)) {
            suspects->items[kept++] = *suspect;
        }
    }
    suspects->count = kept;
}

static int by_slot(const void *a, const void *b)
{
    return RS_COMPARE(((const struct rs_suspect *)a)->slot, ((const struct rs_suspect *)b)->slot);
}

bool rs_is_too_brief_for_suspects(const struct rs_inquiry *inquiry)
{
    return inquiry->ledger->judged_ns < GLARING_TOTAL_NS && inquiry->blocks->count < SHORT_TRACE_BLOCKS;
}

void rs_find_suspects(const struct rs_inquiry *inquiry, rs_suspects *suspects)
{
    double passing_delay_ns = inquiry->blocks->count < SHORT_TRACE_BLOCKS ? worst_passing_delay(inquiry) : INFINITY;
    RS_VEC_FOR (role, &inquiry->ledger->roles.list) {
        struct court court = {inquiry, role, .least_mean_ns = least_mean(inquiry->blocks, role)};
        RS_VEC_FOR (slot, &role->slots) {
            try_rank(&court, *slot, passing_delay_ns, suspects);
        }
        for (int scale = 0; scale < SCALES; scale++) {
            free(court.fair_prices[scale]);
        }
    }
    release_those_taking_turns(inquiry, suspects);
    RS_VEC_SORT(suspects, by_slot);
}
