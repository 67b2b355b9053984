/* late_rank: decides between a culprit, a suspect and chance, from the worst ranks down. */
#include "analyse/slow/late.h"

#include "analyse/robust.h"
#include "base/intern.h"
#include "base/units.h"

#include <math.h>

#define MAX_ROUNDS 4
#define MAX_OVERSHADOWED 8
#define RANKS_SAMPLED 256
/* A variance from so many values or fewer is doubled or more, as Student's t would have it. */
#define FEW_CELLS 6
/* Overlap can hide this much of a loss from the charge, so a charge this many times too small is still priced. */
#define HIDDEN_FROM_CHARGE 3

/* What chance does to the ranks that are not being judged. */
struct chance {
    double block_sigma_ns;
    double lasting_share; /* the deviation of their mean charges, as a share of the time */
};

static int most_charged_first(const void *a, const void *b)
{
    const struct rs_candidate *left = a;
    const struct rs_candidate *right = b;
    return left->charge_ns != right->charge_ns ? RS_COMPARE(right->charge_ns, left->charge_ns)
                                               : RS_COMPARE(left->slot, right->slot);
}

static double weigh(const struct rs_judge *judge, double ns, struct rs_stretch stretch)
{
    return rs_judge_weigh(judge, (struct rs_price){ns, stretch});
}

static double usual_load_ns(const struct rs_summary *summary)
{
    RS_VEC(double) means = {0};
    for (size_t slot = 0; slot < summary->slots; slot++) {
        if (summary->ranks[slot].loads > 0) {
            RS_VEC_PUSH(&means, summary->ranks[slot].loading_ns / (double)summary->ranks[slot].loads);
        }
    }
    double usual_ns = means.count > 1 ? rs_median(means.items, means.count) : INFINITY;
    RS_VEC_FREE(&means);
    return usual_ns;
}

/* Its longest wait is left out, which may be an accident. */
static double loader_excess(const struct rs_judge *judge, const struct rs_rank_summary *rank, double usual_ns)
{
    double mean_ns = (double)rank->loads >= RS_LEAST_STEPS
                         ? (rank->loading_ns - rank->longest_load_ns) / (double)(rank->loads - 1)
                         : 0;
    double excess_ns = (mean_ns - usual_ns) * (double)rank->loads;
    bool is_clear = mean_ns > RS_SLOWER_LOADER * usual_ns && !judge->summary->has_forgotten &&
                    weigh(judge, excess_ns, rs_all_blocks(&judge->blocks)) >= RS_NAMING_MARGIN;
    return is_clear ? excess_ns : 0;
}

static rs_candidates list_candidates(const struct rs_judge *judge)
{
    rs_candidates candidates = {0};
    double usual_ns = usual_load_ns(judge->summary);
    for (int32_t slot = 0; (size_t)slot < judge->summary->slots; slot++) {
        const float *charges = rs_judge_charges(judge, slot);
        struct rs_candidate candidate = {
            slot, rs_stretch_of_loss(&judge->blocks, charges, judge->min_loss / HIDDEN_FROM_CHARGE / 2)};
        candidate.charge_ns = rs_stretch_sum(charges, candidate.stretch);
        candidate.loader_ns =
            candidate.charge_ns > 0 ? loader_excess(judge, &judge->summary->ranks[slot], usual_ns) : 0;
        if (candidate.loader_ns > 0) {
            candidate.stretch = rs_all_blocks(&judge->blocks);
            candidate.charge_ns = fmax(candidate.charge_ns, candidate.loader_ns);
        }
        if (weigh(judge, candidate.charge_ns * HIDDEN_FROM_CHARGE, candidate.stretch) >= 1) {
            RS_VEC_PUSH(&candidates, candidate);
        }
    }
    RS_VEC_SORT(&candidates, most_charged_first);
    return candidates;
}

/* How many, from the first on, have that share of its charge. */
static size_t count_within(const struct rs_candidate *first, const struct rs_candidate *end, double share)
{
    const struct rs_candidate *candidate = first;
    while (candidate < end && candidate->charge_ns >= share * first->charge_ns) {
        candidate++;
    }
    return (size_t)(candidate - first);
}

/* Only rises above a rank's own median count, since the falls may mirror a culprit's pauses. */
static struct chance measure_chance(const struct rs_judge *judge, const bool *judged, const bool *leading)
{
    struct rs_stretch all = rs_all_blocks(&judge->blocks);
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
        if (!leading[slot]) {
            RS_VEC_PUSH(&shares, rs_stretch_sum(charges, all) / rs_blocks_ns(&judge->blocks, all));
        }
    }
    double spread = rs_spread(shares.items, shares.count, rs_median(shares.items, shares.count));
    RS_VEC_FREE(&shares);
    /* Lasting differences have a bound that noise has not, so it is enough to lie clear of the worst that they give. */
    double needed = judge->result->needed_sigmas;
    double scale = RS_CLEAR_OF_NATURE * (needed - RS_NAMING_SIGMAS) / needed;
    return (struct chance){sqrt(squares / fmax(cells, 1) * (1 + FEW_CELLS / fmax(cells, 1))),
                           scale * fmin(spread, RS_NATURAL_SPREAD)};
}

/* A rank's own variation would hide its episodes and pauses, so only its quiet moments and its early ones count. */
static double own_sigma_ns(const struct rs_judge *judge, const struct rs_candidate *candidate)
{
    const float *charges = rs_judge_charges(judge, candidate->slot);
    size_t count = judge->blocks.count;
    double usual_ns = fmax(rs_stretch_quantile(charges, candidate->stretch, 0.5), 0);
    double squares = 0;
    double largest = 0;
    for (size_t block = 0; block < count; block++) {
        double early_ns = fmax(-charges[block], 0);
        bool is_inside = block >= candidate->stretch.first && block < candidate->stretch.end;
        double square = 2 * pow(early_ns + (is_inside ? fmin(early_ns, usual_ns) : 0), 2);
        squares += square;
        largest = fmax(largest, square);
    }
    /* One early moment among many is another rank's accident. */
    squares -= count > FEW_CELLS ? largest : 0;
    double quiet_ns =
        (count > 2 && count <= FEW_CELLS) || judge->summary->slots <= 2 ? rs_short_term_spread(charges, count) / 2 : 0;
    return fmax(quiet_ns, sqrt(fmax(squares, 0) / (double)count));
}

/* Whether an annotation that no other rank has covers most of its charge, which is then the program's doing. */
static bool is_annotated(const struct rs_judge *judge, const struct rs_candidate *candidate)
{
    const struct rs_map *annotations = &judge->summary->annotations;
    for (size_t i = 0; i < annotations->capacity; i++) {
        const struct rs_map_entry *entry = &annotations->entries[i];
        if (entry->used && entry->key.high == 0 && entry->value == candidate->slot &&
            (double)*rs_map_find(annotations, (struct rs_key){1, entry->key.low}) >
                RS_RIVAL_SHARE * candidate->charge_ns) {
            return true;
        }
    }
    return false;
}

static double sigmas_of(const struct rs_judge *judge, const struct rs_candidate *candidate, struct chance chance)
{
    const struct rs_blocks *blocks = &judge->blocks;
    double length = (double)rs_stretch_length(candidate->stretch);
    /* Choosing the stretch gave chance more tries. */
    double tries = 1 + log((double)blocks->count / length) / 2;
    double passing_ns = fmax(chance.block_sigma_ns, own_sigma_ns(judge, candidate)) * sqrt(length * tries);
    return candidate->charge_ns /
           fmax(fmax(passing_ns, chance.lasting_share * rs_blocks_ns(blocks, candidate->stretch)), 1);
}

/* It is costly in several blocks; or without its worst block or wait much of its charge remains, or enough to matter.
 */
static bool recurs(const struct rs_judge *judge, const struct rs_candidate *candidate)
{
    const float *charges = rs_judge_charges(judge, candidate->slot);
    double block_ns = rs_judge_has_steps(judge) ? rs_stretch_quantile(charges, candidate->stretch, 1) : 0;
    double wait_ns = 0;
    const struct rs_delay *delays = judge->summary->ranks[candidate->slot].delays;
    for (size_t i = RS_MAX_DELAYS; i-- > 0;) {
        int64_t ns = rs_common_time(&judge->summary->clocks[candidate->slot], delays[i].arrived_ns);
        wait_ns = rs_stretch_holds(&judge->blocks, candidate->stretch, ns) ? delays[i].charge_ns : wait_ns;
    }
    double costly_blocks = 0;
    for (size_t block = 0; block < judge->blocks.count; block++) {
        double block_length_ns = rs_blocks_ns(&judge->blocks, (struct rs_stretch){block, block + 1});
        costly_blocks += charges[block] > RS_DOUBT_MARGIN * judge->min_loss * block_length_ns;
    }
    double rest_ns = candidate->charge_ns - fmax(block_ns, wait_ns);
    return costly_blocks >= RS_LEAST_PAUSES || rest_ns >= RS_RECURRING_SHARE * candidate->charge_ns ||
           weigh(judge, rest_ns, rs_all_blocks(&judge->blocks)) >= RS_NAMING_MARGIN;
}

/* Raises each block's worst charge by those of a rank that reach `least_ns`. Gives whether any does. */
static bool add_worst(const struct rs_judge *judge, int32_t slot, struct rs_stretch stretch, double least_ns,
                      float *worst)
{
    bool any = false;
    for (size_t block = stretch.first; block < stretch.end; block++) {
        float charge_ns = rs_judge_charges(judge, slot)[block];
        any |= charge_ns > least_ns;
        worst[block] = charge_ns > least_ns ? fmaxf(worst[block], charge_ns) : worst[block];
    }
    return any;
}

/* How early a rank was, beyond jitter. One early moment among many is another rank's accident. */
static double sum_early(const struct rs_judge *judge, const float *charges, double usual_delay_ns)
{
    double sum_ns = 0;
    double most_ns = 0;
    for (size_t block = 0; block < judge->blocks.count; block++) {
        double early_ns = -charges[block] > RS_LEAST_EARLY * usual_delay_ns ? -charges[block] : 0;
        sum_ns += early_ns;
        most_ns = fmax(most_ns, early_ns);
    }
    return judge->blocks.count > FEW_CELLS ? sum_ns - most_ns : sum_ns / 2;
}

/* Several ranks lose as much at other moments, or the worst is often the one that waits. */
static bool take_turns(const struct rs_judge *judge, const rs_candidates *leaders, const bool *leading)
{
    const float *charges = rs_judge_charges(judge, leaders->items->slot);
    double late_ns = 0;
    double squares = 0;
    for (size_t block = 0; block < judge->blocks.count; block++) {
        late_ns += fmaxf(charges[block], 0);
        squares += pow(fmaxf(charges[block], 0), 2);
    }
    float worst[RS_MAX_BLOCKS] = {0};
    size_t ranks = leaders->count;
    RS_VEC_FOR (leader, leaders) {
        add_worst(judge, leader->slot, leader->stretch, 0, worst);
    }
    for (int32_t slot = 0; (size_t)slot < judge->summary->slots; slot++) {
        ranks += !leading[slot] && !judge->named[slot] &&
                 add_worst(judge, slot, leaders->items->stretch, RS_RIVAL_SHARE * squares / late_ns, worst);
    }
    bool are_many = ranks > 2 || 2 * ranks > judge->summary->slots;
    bool is_shared = are_many && late_ns < RS_TAKING_TURNS * rs_stretch_sum(worst, rs_all_blocks(&judge->blocks));
    return leaders->items->loader_ns == 0 &&
           (is_shared || sum_early(judge, charges, squares / late_ns) > RS_EARLY_SHARE * late_ns);
}

/*
 * A rank that waits for a culprit is late elsewhere, and behind overlap that can pass for own time. So if it shares a
 * communicator on which a culprit is awaited, only its charges where the culprit is a member too count against it.
 */
static bool is_victim(const struct rs_judge *judge, const struct rs_candidate *candidate, const rs_candidates *culprits)
{
    const struct rs_rank_summary *ranks = judge->summary->ranks;
    bool is_tied = false;
    bool is_slight = false;
    double beside_ns = 0;
    RS_VEC_FOR (member, &ranks[candidate->slot].comms) {
        bool is_beside = false;
        RS_VEC_FOR (culprit, culprits) {
            is_slight |= candidate->charge_ns < RS_TIED_SHARE * culprit->charge_ns;
            RS_VEC_FOR (theirs, &ranks[culprit->slot].comms) {
                is_beside |= theirs->comm == member->comm;
                is_tied |= theirs->comm == member->comm && theirs->charge_ns > RS_TIED_SHARE * culprit->charge_ns;
            }
        }
        beside_ns += is_beside ? member->charge_ns : 0;
    }
    return rs_overlap_is_seen(&judge->summary->overlap) &&
           (is_slight || (is_tied && beside_ns < RS_BYSTANDER_SHARE * candidate->charge_ns));
}

static struct rs_awaited_rank *find_awaited(const struct rs_judge *judge, int32_t slot)
{
    RS_VEC_FOR (awaited, &judge->result->awaited) {
        if (awaited->rank == judge->summary->ranks[slot].rank) {
            return awaited;
        }
    }
    return NULL;
}

/* A rank without peers is charged by block. Each pause ended in the bin of that block with the most own time. */
static void list_pauses(const struct rs_judge *judge, int32_t slot, struct rs_delay *delays)
{
    const struct rs_series *series = &judge->summary->by_rank;
    const float *own = rs_rank_row(judge->summary, (size_t)slot, RS_ROW_OWN);
    for (size_t block = 0; block < judge->blocks.count; block++) {
        size_t busiest = judge->blocks.first_bins[block];
        for (size_t bin = busiest; bin < judge->blocks.first_bins[block + 1]; bin++) {
            busiest = own[bin] > own[busiest] ? bin : busiest;
        }
        int64_t end_ns = rs_series_time(series, busiest + 1);
        int64_t arrived_ns = end_ns - (rs_common_time(&judge->summary->clocks[slot], end_ns) - end_ns);
        float charge_ns = rs_judge_charges(judge, slot)[block];
        if (charge_ns > delays[RS_MAX_DELAYS - 1].charge_ns) {
            rs_delays_add(delays, (struct rs_delay){arrived_ns, charge_ns, (float)series->bin_ns + charge_ns});
        }
    }
}

static void record(struct rs_judge *judge, const struct rs_candidate *candidate, enum rs_standing standing,
                   double lost_ns)
{
    const struct rs_rank_summary *rank = &judge->summary->ranks[candidate->slot];
    struct rs_awaited_rank *awaited = find_awaited(judge, candidate->slot);
    awaited = awaited != NULL ? awaited : RS_VEC_PUSH(&judge->result->awaited, (struct rs_awaited_rank){0});
    *awaited = (struct rs_awaited_rank){rank->rank, standing, candidate->charge_ns, lost_ns, candidate->sigmas};
    if (judge->roles.list.items[judge->roles.of_slot[candidate->slot]].count > 1) {
        memcpy(awaited->delays, rank->delays, sizeof awaited->delays);
    } else {
        list_pauses(judge, candidate->slot, awaited->delays);
    }
}

static bool sees_too_few(const struct rs_summary *summary)
{
    return (double)summary->slots < RS_LEAST_SEEN * summary->world_size;
}

/* The findings of a job that hung or failed are there before any about its pace. */
static bool has_stopped(const struct rs_judge *judge)
{
    return judge->findings->count > 0;
}

static bool could_be_scheduler(const struct rs_judge *judge, const struct rs_candidate *worst, struct rs_price price)
{
    double behind = (double)rs_blocks_behind(judge, worst);
    bool is_clear = behind >= RS_LEAST_PAUSES && worst->sigmas >= judge->result->needed_sigmas + RS_LESSER_SIGMAS;
    return price.lost_ns < RS_LEAST_LOSS_NS && 2 * behind <= (double)judge->blocks.count && !is_clear &&
           worst->loader_ns == 0;
}

static enum rs_standing standing_of_costly(const struct rs_judge *judge, const struct rs_candidate *worst,
                                           struct rs_price price)
{
    double weight = rs_judge_weigh(judge, price);
    bool is_large = weight >= RS_DOUBT_MARGIN;
    if (worst->only_launches_late ||
        (sees_too_few(judge->summary) && (!is_large || judge->summary->overlap.any_hidden))) {
        return RS_STANDING_ABSORBED;
    }
    if (price.lost_ns < RS_LEAST_NAMING_NS && rs_blocks_behind(judge, worst) < judge->blocks.count) {
        return RS_STANDING_THIN;
    }
    if (is_large) {
        return RS_STANDING_CULPRIT;
    }
    if (has_stopped(judge) || could_be_scheduler(judge, worst, price)) {
        return RS_STANDING_THIN;
    }
    bool is_beyond_nature =
        weight >= RS_NAMING_MARGIN || weigh(judge, worst->removed_ns, worst->stretch) >= RS_EXCESS_MARGIN;
    return is_beyond_nature ? RS_STANDING_CULPRIT : RS_STANDING_MARGINAL;
}

static enum rs_standing standing_of_proven(const struct rs_judge *judge, const struct rs_candidate *worst,
                                           struct rs_price price)
{
    if (rs_judge_weigh(judge, price) >= 1) {
        return standing_of_costly(judge, worst, price);
    }
    /* A large charge that the replay cannot confirm is never healthy. Only a late launch behind overlap is excused. */
    bool may_be_hidden =
        rs_overlap_is_seen(&judge->summary->overlap) && worst->may_catch_up && worst->slower_by < RS_STEADY_SHARE;
    double excess_ns = may_be_hidden ? fmin(worst->removed_ns, worst->charge_ns) : worst->charge_ns;
    bool is_large = weigh(judge, excess_ns, worst->stretch) >= (may_be_hidden ? 2 : RS_NAMING_MARGIN) * RS_DOUBT_MARGIN;
    return is_large ? RS_STANDING_ABSORBED : RS_STANDING_CHEAP;
}

/* Statistics never turn lost time into healthy: what is costly enough stays a suspect. */
static void judge_unproven(struct rs_judge *judge, const rs_candidates *rivals, bool takes_turns)
{
    struct rs_candidate *worst = rivals->items;
    if (rivals->count > 1 && !recurs(judge, worst) && worst[1].stretch.first < worst->stretch.end &&
        worst->stretch.first < worst[1].stretch.end) {
        record(judge, worst, RS_STANDING_TOGETHER, NAN);
        return;
    }
    bool is_nearly_proven = !takes_turns && recurs(judge, worst) && worst->sigmas >= judge->result->needed_sigmas - 1;
    double needed = is_nearly_proven ? RS_NAMING_MARGIN : RS_DOUBT_MARGIN;
    enum rs_standing standing = takes_turns                                    ? RS_STANDING_TURNS
                                : worst->sigmas < judge->result->needed_sigmas ? RS_STANDING_CHANCE
                                                                               : RS_STANDING_CHEAP;
    struct rs_price price = {NAN};
    if (weigh(judge, worst->charge_ns, worst->stretch) >= needed / 2) {
        price = rs_price_candidates(judge, &(rs_candidates){worst, 1}, rs_judge_charges(judge, worst->slot));
        if (rs_judge_weigh(judge, price) >= needed) {
            standing = recurs(judge, worst) ? RS_STANDING_THIN : RS_STANDING_ONCE;
        }
    }
    record(judge, worst, standing, price.lost_ns);
}

static bool is_proven(const struct rs_judge *judge, const struct rs_candidate *candidate, bool is_lesser)
{
    return candidate->loader_ns > 0 ||
           (candidate->sigmas >= judge->result->needed_sigmas + (is_lesser ? RS_LESSER_SIGMAS : 0) &&
            (recurs(judge, candidate) || is_annotated(judge, candidate)));
}

/*
 * Slow ranks hide one another, so this takes the next rank with all that are charged a fair share as much, and keeps
 * those that are beyond chance. Gives how many it took.
 */
static size_t take_proven(struct rs_judge *judge, rs_candidates rest, const rs_candidates *culprits,
                          rs_candidates *proven)
{
    rs_candidates rivals = {rest.items, count_within(rest.items, rest.items + rest.count, RS_RIVAL_SHARE)};
    rs_candidates leaders = {rest.items, count_within(rest.items, rest.items + rest.count, RS_BYSTANDER_SHARE)};
    bool *judged = rs_candidate_slots(judge, &rivals);
    bool *leading = rs_candidate_slots(judge, &leaders);
    struct chance chance = measure_chance(judge, judged, leading);
    bool takes_turns = take_turns(judge, &leaders, leading);
    bool any_victim = false;
    size_t proven_rivals = 0;
    RS_VEC_FOR (leader, &leaders) {
        leader->sigmas = sigmas_of(judge, leader, chance);
        if (takes_turns || !is_proven(judge, leader, !judged[leader->slot] || culprits->count > 0) ||
            (!judged[leader->slot] && proven_rivals == 0 && !any_victim)) {
            continue;
        }
        if (is_victim(judge, leader, culprits) ||
            (!judged[leader->slot] &&
             is_victim(judge, leader, &(rs_candidates){proven->items, RS_MIN(proven_rivals, RANKS_SAMPLED)}))) {
            record(judge, leader, RS_STANDING_VICTIM, NAN);
            any_victim = true;
        } else {
            RS_VEC_PUSH(proven, *leader);
            proven_rivals += judged[leader->slot];
        }
    }
    if (proven->count == 0 && culprits->count == 0) {
        judge_unproven(judge, &rivals, takes_turns);
    }
    free(judged);
    free(leading);
    return proven->count > 0 || any_victim ? leaders.count : rest.count;
}

/* A charge can overstate a rank's excess, which the replay measures. Those with little are dropped. */
static struct rs_price price_proven(struct rs_judge *judge, rs_candidates *proven)
{
    struct rs_price price = rs_price_candidates(judge, proven, rs_judge_charges(judge, proven->items->slot));
    double most_ns = 0;
    RS_VEC_FOR (candidate, proven) {
        most_ns = fmax(most_ns, candidate->removed_ns);
    }
    size_t kept = 0;
    RS_VEC_FOR (candidate, proven) {
        double share = most_ns > 0 ? candidate->removed_ns / most_ns : 1;
        double needed = share >= RS_RIVAL_SHARE ? 1 : RS_NAMING_MARGIN;
        if (share >= 1 ||
            (share >= RS_BYSTANDER_SHARE && weigh(judge, candidate->removed_ns, candidate->stretch) >= needed)) {
            proven->items[kept++] = *candidate;
        } else {
            record(judge, candidate, RS_STANDING_CHEAP, NAN);
        }
    }
    bool is_same = kept == proven->count;
    proven->count = kept;
    return is_same ? price : rs_price_candidates(judge, proven, rs_judge_charges(judge, proven->items->slot));
}

static void doubt_suspects(struct rs_judge *judge)
{
    RS_VEC_FOR (awaited, &judge->result->awaited) {
        const char *delay =
            rs_intern_format("rank %d kept the others waiting for %s", awaited->rank,
                             rs_show_duration((int64_t)fmin(awaited->charge_ns, (double)RS_MAX_TIME)).text);
        if (awaited->standing == RS_STANDING_ONCE) {
            rs_judge_doubt(
                judge, rs_intern_format("%s, but only once", delay),
                "See what that rank did then, with 'rankscope report'; a longer trace shows whether it recurs.");
        } else if (awaited->standing == RS_STANDING_THIN) {
            rs_judge_doubt(judge, rs_intern_format("%s, but the ranks vary so much that this could be chance", delay),
                           "Record more steps, which will tell a slow rank from chance.");
        } else if (awaited->standing == RS_STANDING_ABSORBED) {
            rs_judge_doubt(judge, rs_intern_format("%s, but the records do not show what that costs the job", delay),
                           sees_too_few(judge->summary)
                               ? "Give the files of every rank."
                               : "Check that rank's GPU and host, or compare with a run without it.");
        }
    }
}

struct culprits {
    rs_candidates list;
    struct rs_price price;
};

static void name_culprits(struct rs_judge *judge, struct culprits *culprits, const rs_candidates *named,
                          struct rs_price price)
{
    RS_VEC_FOR (candidate, named) {
        record(judge, candidate, RS_STANDING_CULPRIT, price.lost_ns);
        judge->named[candidate->slot] = true;
    }
    rs_judge_accept(judge, price);
    RS_VEC_APPEND(&culprits->list, named->items, named->count);
    culprits->price = (struct rs_price){culprits->price.lost_ns + price.lost_ns,
                                        rs_stretch_union(culprits->price.stretch, price.stretch),
                                        culprits->price.is_replayed || price.is_replayed};
}

/* Gives whether they are culprits. */
static bool judge_proven(struct rs_judge *judge, struct culprits *culprits, rs_candidates *proven)
{
    struct rs_price price = price_proven(judge, proven);
    enum rs_standing standing = standing_of_proven(judge, proven->items, price);
    if (standing == RS_STANDING_CULPRIT) {
        name_culprits(judge, culprits, proven, price);
        return true;
    }
    RS_VEC_FOR (candidate, proven) {
        record(judge, candidate, standing, price.lost_ns);
        judge->named[candidate->slot] = true;
    }
    if (standing == RS_STANDING_MARGINAL && culprits->list.count == 0) {
        rs_judge_accept(judge, price);
        rs_report_late_ranks(judge, proven, price, false);
    }
    return false;
}

/*
 * A slow GPU that shares its collectives with a slower one works unseen while it waits, and is charged little. It is
 * still slower than its peers wherever its work shows, which a victim is not.
 */
static void name_overshadowed(struct rs_judge *judge, struct culprits *culprits, const rs_candidates *candidates)
{
    rs_candidates rest = {0};
    bool *is_culprit = rs_candidate_slots(judge, &culprits->list);
    RS_VEC_FOR (candidate, candidates) {
        if (!is_culprit[candidate->slot] && rest.count < RS_MIN(MAX_OVERSHADOWED, judge->summary->slots / 3) &&
            weigh(judge, 2 * candidate->charge_ns, candidate->stretch) >= 1) {
            RS_VEC_PUSH(&rest, *candidate);
        }
    }
    if (rest.count > 0) {
        rs_price_candidates(judge, &rest, rs_judge_charges(judge, rest.items->slot));
    }
    size_t kept = 0;
    RS_VEC_FOR (candidate, &rest) {
        rest.items[kept] = *candidate;
        kept += candidate->slower_by >= 2 * RS_STEADY_SHARE;
    }
    rest.count = kept;
    if (kept > 0) {
        name_culprits(judge, culprits, &rest,
                      rs_price_candidates(judge, &rest, rs_judge_charges(judge, rest.items->slot)));
    }
    free(is_culprit);
    RS_VEC_FREE(&rest);
}

void rs_find_late_ranks(struct rs_judge *judge)
{
    rs_candidates candidates = list_candidates(judge);
    rs_candidates proven = {0};
    struct culprits culprits = {0};
    judge->result->needed_sigmas = sqrt(2 * log((double)judge->summary->slots)) + RS_NAMING_SIGMAS;
    for (size_t round = 0, next = 0; round < MAX_ROUNDS && next < candidates.count; round++, proven.count = 0) {
        rs_candidates rest = {candidates.items + next, candidates.count - next};
        next += take_proven(judge, rest, &culprits.list, &proven);
        if (proven.count > 0 && !judge_proven(judge, &culprits, &proven)) {
            break;
        }
    }
    if (culprits.list.count > 0) {
        name_overshadowed(judge, &culprits, &candidates);
        rs_report_late_ranks(judge, &culprits.list, culprits.price, true);
    }
    doubt_suspects(judge);
    RS_VEC_FREE(&candidates);
    RS_VEC_FREE(&culprits.list);
    RS_VEC_FREE(&proven);
}
