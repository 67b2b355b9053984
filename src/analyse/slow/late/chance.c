/* Whether a rank's charge is more than chance gives, recurs, and is its own rather than its turn. */
#include "analyse/robust.h"
#include "analyse/slow/late/late.h"

#include <math.h>

#define RANKS_SAMPLED 256

/* What chance does to the ranks that are not being judged. */
struct chance {
    double block_sigma_ns;
    double lasting_share; /* the deviation of their mean charges, as a share of the time */
};

/* Only rises above a rank's own median count, since the falls may mirror a culprit's pauses. */
static struct chance measure_chance(const struct rs_judge *judge, int32_t first, const bool *judged,
                                    const bool *leading)
{
    struct rs_stretch all = rs_all_blocks(&judge->blocks);
    bool has_few_peers = (double)rs_judge_peers(judge, first) < RS_MANY_PEERS;
    RS_VEC(double) shares = {0};
    double squares = 0;
    double cells = 0;
    for (size_t slot = 0; slot < judge->summary->slots; slot += (judge->summary->slots / RANKS_SAMPLED) | 1) {
        const float *charges = rs_judge_charges(judge, (int32_t)slot);
        if (judged[slot] || judge->named[slot]) {
            continue;
        }
        double usual_ns = fmax(rs_stretch_quantile(charges, all, 0.5), 0);
        for (size_t block = 0; block < all.end; block++, cells++) {
            squares += 2 * pow(fmax(charges[block] - usual_ns, 0), 2);
        }
        if (!leading[slot] && (has_few_peers || judge->roles.of_slot[slot] == judge->roles.of_slot[first])) {
            RS_VEC_PUSH(&shares, rs_stretch_sum(charges, all) / rs_blocks_ns(&judge->blocks, all));
        }
    }
    double spread = rs_spread(shares.items, shares.count, rs_median(shares.items, shares.count));
    RS_VEC_FREE(&shares);
    /* Lasting differences have a bound that noise has not, so it is enough to lie clear of the worst that they give. */
    double needed = judge->result->needed_sigmas;
    double scale = RS_CLEAR_OF_NATURE * (needed - RS_NAMING_SIGMAS) / needed;
    /* A variance from few values is widened, as Student's t would have it. */
    return (struct chance){sqrt(squares / fmax(cells, 1) * (1 + RS_FEW_STEPS / fmax(cells, 1))),
                           scale * fmin(spread, RS_NATURAL_SPREAD)};
}

/* A rank's whole variation would hide its episodes and pauses, so only the blocks in which it was early count. */
static double own_sigma_ns(const struct rs_judge *judge, const struct rs_late_rank *late)
{
    const float *charges = rs_judge_charges(judge, late->slot);
    size_t count = judge->blocks.count;
    double usual_ns = fmax(rs_stretch_quantile(charges, late->stretch, 0.5), 0);
    double squares = 0;
    double largest = 0;
    for (size_t block = 0; block < count; block++) {
        double early_ns = fmax(-charges[block], 0);
        bool is_inside = block >= late->stretch.first && block < late->stretch.end;
        double square = 2 * pow(early_ns + (is_inside ? fmin(early_ns, usual_ns) : 0), 2);
        squares += square;
        largest = fmax(largest, square);
    }
    /* One early moment among many is another rank's accident. */
    squares -= (double)count > RS_FEW_STEPS ? largest : 0;
    return sqrt(fmax(squares, 0) / (double)count);
}

/* The sign test, which no stall of any rank can sway. */
static double sigmas_by_count(const struct rs_judge *judge, const struct rs_late_rank *late)
{
    double count = (double)judge->blocks.count;
    return (2 * (double)rs_blocks_behind(judge, late) - count) / sqrt(count);
}

static double sigmas_of(const struct rs_judge *judge, const struct rs_late_rank *late, struct chance chance)
{
    double length = (double)rs_stretch_length(late->stretch);
    /* Choosing the stretch gave chance more tries. */
    double tries = 1 + log((double)judge->blocks.count / length) / 2;
    double passing_ns = fmax(chance.block_sigma_ns, own_sigma_ns(judge, late)) * sqrt(length * tries);
    double lasting_ns = chance.lasting_share * rs_blocks_ns(&judge->blocks, late->stretch);
    return fmin(fmax(late->charge_ns / fmax(passing_ns, 1), sigmas_by_count(judge, late)),
                late->charge_ns / fmax(lasting_ns, 1));
}

/* Whether an annotation that no other rank has covers most of its charge, which the program will then repeat. */
static bool is_annotated(const struct rs_judge *judge, const struct rs_late_rank *late)
{
    const struct rs_map *annotations = &judge->summary->annotations;
    for (size_t i = 0; i < annotations->capacity; i++) {
        const struct rs_map_entry *entry = &annotations->entries[i];
        if (entry->used && entry->key.high == 0 && entry->value == late->slot &&
            (double)*rs_map_find(annotations, (struct rs_key){1, entry->key.low}) > RS_RIVAL_SHARE * late->charge_ns) {
            return true;
        }
    }
    return false;
}

/* Without its worst step or wait, much of its charge remains, or enough to matter. */
static bool recurs(const struct rs_judge *judge, const struct rs_late_rank *late)
{
    const float *charges = rs_judge_charges(judge, late->slot);
    double worst_ns = rs_judge_has_steps(judge) ? rs_stretch_quantile(charges, late->stretch, 1) : 0;
    const struct rs_delay *delays = judge->summary->ranks[late->slot].delays;
    for (size_t i = 0; i < RS_MAX_DELAYS; i++) {
        int64_t ns = rs_common_time(&judge->summary->clocks[late->slot], delays[i].arrived_ns);
        worst_ns = rs_stretch_holds(&judge->blocks, late->stretch, ns) ? fmax(worst_ns, delays[i].charge_ns) : worst_ns;
    }
    double rest_ns = late->charge_ns - worst_ns;
    return rest_ns >= RS_RECURRING_SHARE * late->charge_ns || is_annotated(judge, late) ||
           rs_judge_weigh(judge, rest_ns, rs_all_blocks(&judge->blocks)) >= RS_NAMING_MARGIN;
}

size_t rs_blocks_behind(const struct rs_judge *judge, const struct rs_late_rank *late)
{
    const float *charges = rs_judge_charges(judge, late->slot);
    double least_ns = RS_BEHIND_SHARE * late->charge_ns / (double)rs_stretch_length(late->stretch);
    size_t behind = 0;
    for (size_t block = late->stretch.first; block < late->stretch.end; block++) {
        behind += charges[block] > least_ns;
    }
    return behind;
}

/* Raises each block's worst charge by those of a rank that reach `least_ns`. Gives whether any does. */
static bool add_worst(const float *charges, struct rs_stretch stretch, double least_ns, float *worst)
{
    bool any = false;
    for (size_t block = stretch.first; block < stretch.end; block++) {
        any |= charges[block] > least_ns;
        worst[block] = charges[block] > least_ns ? fmaxf(worst[block], charges[block]) : worst[block];
    }
    return any;
}

/* How early a rank was, beyond jitter. One early moment among many is another rank's accident. */
static double sum_early(const float *charges, size_t count, double usual_delay_ns)
{
    double sum_ns = 0;
    double most_ns = 0;
    for (size_t block = 0; block < count; block++) {
        double early_ns = -charges[block] > RS_LEAST_EARLY * usual_delay_ns ? -charges[block] : 0;
        sum_ns += early_ns;
        most_ns = fmax(most_ns, early_ns);
    }
    return (double)count > RS_FEW_STEPS ? sum_ns - most_ns : sum_ns / 2;
}

/* The worst rank is often the one that waits, or several others lose as much at the moments when it does not. */
static bool take_turns(const struct rs_judge *judge, const rs_late_ranks *leaders, const bool *leading)
{
    const struct rs_late_rank *first = leaders->items;
    const float *charges = rs_judge_charges(judge, first->slot);
    double late_ns = 0;
    double squares = 0;
    for (size_t block = 0; block < judge->blocks.count; block++) {
        late_ns += fmaxf(charges[block], 0);
        squares += pow(fmaxf(charges[block], 0), 2);
    }
    double delay_ns = squares / late_ns; /* the size of delay from which most of its charge comes */
    /* Its sigmas allow for its being early, so far beyond chance that is only noise. */
    if (first->sigmas < RS_BRIEF_SIGMAS * judge->result->needed_sigmas &&
        sum_early(charges, judge->blocks.count, delay_ns) > RS_EARLY_SHARE * late_ns) {
        return true;
    }
    float worst[RS_MAX_BLOCKS] = {0};
    size_t ranks = leaders->count;
    RS_VEC_FOR (leader, leaders) {
        add_worst(rs_judge_charges(judge, leader->slot), leader->stretch, 0, worst);
    }
    for (int32_t slot = 0; (size_t)slot < judge->summary->slots; slot++) {
        ranks += !leading[slot] && !judge->named[slot] &&
                 add_worst(rs_judge_charges(judge, slot), first->stretch, RS_RIVAL_SHARE * delay_ns, worst);
    }
    bool are_many = ranks > 2 || 2 * ranks > judge->summary->slots;
    return are_many && late_ns < RS_TAKING_TURNS * rs_stretch_sum(worst, rs_all_blocks(&judge->blocks));
}

void rs_test_against_chance(const struct rs_judge *judge, rs_late_ranks *leaders, size_t rivals)
{
    bool *judged = rs_late_slots(judge, &(rs_late_ranks){leaders->items, rivals});
    bool *leading = rs_late_slots(judge, leaders);
    struct chance chance = measure_chance(judge, leaders->items->slot, judged, leading);
    RS_VEC_FOR (leader, leaders) {
        leader->sigmas = sigmas_of(judge, leader, chance);
    }
    bool takes_turns = leaders->items->loader_ns == 0 &&
                       sigmas_by_count(judge, leaders->items) < judge->result->needed_sigmas &&
                       take_turns(judge, leaders, leading);
    RS_VEC_FOR (leader, leaders) {
        leader->recurs = recurs(judge, leader);
        leader->takes_turns = takes_turns;
    }
    free(judged);
    free(leading);
}
