/* late_rank: decides who is a culprit, who a suspect and who a victim, from the most charged ranks down. */
#include "analyse/slow/late/late.h"

#include "analyse/robust.h"
#include "base/intern.h"
#include "base/units.h"

#include <math.h>

#define MAX_ROUNDS 4
#define MAX_OVERSHADOWED 8

int rs_most_charged_first(const void *a, const void *b)
{
    const struct rs_late_rank *left = a;
    const struct rs_late_rank *right = b;
    return left->charge_ns != right->charge_ns ? RS_COMPARE(right->charge_ns, left->charge_ns)
                                               : RS_COMPARE(left->slot, right->slot);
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
                    rs_judge_weigh(judge, excess_ns, rs_all_blocks(&judge->blocks)) >= RS_NAMING_MARGIN;
    return is_clear ? excess_ns : 0;
}

static rs_late_ranks list_candidates(const struct rs_judge *judge)
{
    rs_late_ranks candidates = {0};
    double usual_ns = usual_load_ns(judge->summary);
    for (int32_t slot = 0; (size_t)slot < judge->summary->slots; slot++) {
        const float *charges = rs_judge_charges(judge, slot);
        struct rs_late_rank candidate = {
            slot, rs_stretch_of_loss(&judge->blocks, charges, judge->min_loss / RS_HIDDEN_FROM_CHARGE / 2)};
        candidate.charge_ns = rs_stretch_sum(charges, candidate.stretch);
        candidate.loader_ns =
            candidate.charge_ns > 0 ? loader_excess(judge, &judge->summary->ranks[slot], usual_ns) : 0;
        if (candidate.loader_ns > 0) {
            candidate.stretch = rs_all_blocks(&judge->blocks);
            candidate.charge_ns = fmax(candidate.charge_ns, candidate.loader_ns);
        }
        if (rs_judge_weigh(judge, candidate.charge_ns * RS_HIDDEN_FROM_CHARGE, candidate.stretch) >= 1) {
            RS_VEC_PUSH(&candidates, candidate);
        }
    }
    RS_VEC_SORT(&candidates, rs_most_charged_first);
    return candidates;
}

size_t rs_count_within(const rs_late_ranks *sorted, double share)
{
    size_t count = 0;
    while (count < sorted->count && sorted->items[count].charge_ns >= share * sorted->items->charge_ns) {
        count++;
    }
    return count;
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

static void record(struct rs_judge *judge, const struct rs_late_rank *late, enum rs_standing standing, double lost_ns)
{
    const struct rs_rank_summary *rank = &judge->summary->ranks[late->slot];
    struct rs_awaited_rank *awaited =
        RS_VEC_PUSH(&judge->result->awaited,
                    (struct rs_awaited_rank){rank->rank, standing, late->charge_ns, lost_ns, late->sigmas});
    if (rs_judge_peers(judge, late->slot) > 0) {
        memcpy(awaited->delays, rank->delays, sizeof awaited->delays);
    } else {
        list_pauses(judge, late->slot, awaited->delays);
    }
}

/* Statistics never turn lost time into healthy: what is costly enough stays a suspect. */
static void judge_unproven(struct rs_judge *judge, struct rs_late_rank *worst, size_t rivals)
{
    if (rivals > 1 && !worst->recurs && worst[1].stretch.first < worst->stretch.end &&
        worst->stretch.first < worst[1].stretch.end) {
        record(judge, worst, RS_STANDING_TOGETHER, NAN);
        return;
    }
    bool is_nearly_proven = worst->recurs && worst->sigmas >= judge->result->needed_sigmas - !worst->takes_turns;
    double needed = is_nearly_proven ? RS_NAMING_MARGIN : RS_DOUBT_MARGIN;
    enum rs_standing standing = worst->takes_turns                             ? RS_STANDING_TURNS
                                : worst->sigmas < judge->result->needed_sigmas ? RS_STANDING_CHANCE
                                                                               : RS_STANDING_CHEAP;
    double lost_ns = NAN;
    if (rs_judge_weigh(judge, worst->charge_ns, worst->stretch) >= needed / 2) {
        rs_measure_late_ranks(judge, &(rs_late_ranks){worst, 1});
        lost_ns = rs_price_late_ranks(judge, &(rs_late_ranks){worst, 1}).lost_ns;
    }
    if (rs_judge_weigh(judge, lost_ns, worst->stretch) >= needed) {
        standing = worst->recurs ? RS_STANDING_THIN : RS_STANDING_ONCE;
    }
    record(judge, worst, standing, lost_ns);
}

/*
 * Slow ranks hide one another, so this tests the next rank with all that are charged a fair share as much, and adds
 * those that it proves. Gives how many it tested, or 0 if it proved none.
 */
static size_t prove_next(struct rs_judge *judge, rs_late_ranks rest, rs_late_ranks *proven)
{
    struct rs_late_rank *next = rest.items;
    rs_late_ranks leaders = {next, rs_count_within(&rest, RS_BYSTANDER_SHARE)};
    size_t rivals = rs_count_within(&rest, RS_RIVAL_SHARE);
    size_t before = proven->count;
    rs_test_against_chance(judge, &leaders, rivals);
    for (size_t i = 0; i < leaders.count && (i < rivals || proven->count > 0); i++) {
        double needed = judge->result->needed_sigmas + (i < rivals && before == 0 ? 0 : RS_LESSER_SIGMAS);
        next[i].is_proven =
            !next[i].takes_turns && (next[i].loader_ns > 0 || (next[i].sigmas >= needed && next[i].recurs));
        if (next[i].is_proven) {
            judge->named[RS_VEC_PUSH(proven, next[i])->slot] = true;
        }
    }
    if (proven->count == 0) {
        judge_unproven(judge, next, rivals);
    }
    return proven->count > before ? leaders.count : 0;
}

/*
 * Whether it is in a group of which no member is faster. Such a group only seems slow: it has more to do, as trainers
 * may, or the others are the worst rank's victims, which work unseen while they wait.
 */
static bool keeps_pace_with_group(const struct rs_judge *judge, const struct rs_late_rank *late, int32_t worst)
{
    double least_ns = rs_judge_own_ns(judge, late->slot, late->stretch) / (1 + RS_SLOWER_GPU);
    RS_VEC_FOR (member, &judge->summary->ranks[late->slot].comms) {
        size_t peers = 0;
        bool any_faster = member->comm == RS_NO_COMM;
        for (size_t i = 0; !any_faster && i < judge->summary->comms.items[member->comm].slots.count; i++) {
            int32_t slot = judge->summary->comms.items[member->comm].slots.items[i];
            bool is_peer =
                slot != late->slot && slot != worst && judge->roles.of_slot[slot] == judge->roles.of_slot[late->slot];
            peers += is_peer;
            any_faster = is_peer && rs_judge_own_ns(judge, slot, late->stretch) < least_ns;
        }
        if (peers > 1 && !any_faster) {
            return true;
        }
    }
    return false;
}

/* A slow GPU beside a slower one is never awaited, and is charged little. It still has more own time than its peers. */
static void add_overshadowed(const struct rs_judge *judge, rs_late_ranks *ranks)
{
    struct rs_stretch stretch = ranks->items->stretch;
    int32_t worst = ranks->items->slot;
    rs_late_ranks busiest = {0};
    RS_VEC_FOR (role, &judge->roles.list) {
        RS_VEC(double) totals = {0};
        RS_VEC_FOR (slot, role) {
            RS_VEC_PUSH(&totals, rs_judge_own_ns(judge, *slot, stretch));
        }
        double usual_ns = rs_median(totals.items, totals.count);
        RS_VEC_FOR (slot, role) {
            double more_ns = rs_judge_own_ns(judge, *slot, stretch) - usual_ns;
            if (!judge->named[*slot] && more_ns > RS_SLOWER_GPU * usual_ns) {
                RS_VEC_PUSH(&busiest, (struct rs_late_rank){*slot, stretch, more_ns});
            }
        }
        RS_VEC_FREE(&totals);
    }
    RS_VEC_SORT(&busiest, rs_most_charged_first);
    for (size_t i = 0; i < RS_MIN(busiest.count, RS_MIN(MAX_OVERSHADOWED, judge->summary->slots / 3)); i++) {
        RS_VEC_APPEND(ranks, &busiest.items[i], !keeps_pace_with_group(judge, &busiest.items[i], worst));
    }
    RS_VEC_FREE(&busiest);
}

/* In most of its gaps, by more than sound GPUs differ. A rank that is seldom awaited needs more. */
static bool is_slower(const struct rs_late_rank *late)
{
    return late->excess.slower_by >= (late->is_proven ? RS_SLOWER_GPU : RS_FAR_SLOWER_GPU);
}

/* Behind overlap a victim's waiting can pass for time on its GPU, but a slow GPU is slower in most of its gaps. */
static enum rs_standing standing_beside(const struct rs_judge *judge, const struct rs_late_rank *late,
                                        const struct rs_late_rank *worst)
{
    bool is_rival = late->excess.ns >= RS_RIVAL_SHARE * worst->excess.ns;
    if (rs_judge_weigh(judge, late->excess.ns, late->stretch) < (is_rival ? RS_LEAST_PASSED_ON : RS_NAMING_MARGIN)) {
        return RS_STANDING_CHEAP;
    }
    if (!is_rival && keeps_pace_with_group(judge, late, worst->slot)) {
        return RS_STANDING_VICTIM;
    }
    if (is_slower(late)) {
        return RS_STANDING_CULPRIT;
    }
    double sure_share = fmin(worst->excess.sure_ns / worst->excess.ns, 1);
    /* Where too few gaps show to tell, ranks that lose as much on their GPUs share one fault. */
    bool is_alike = !is_slower(worst) && worst->excess.place == RS_PLACE_DEVICE &&
                    late->charge_ns >= RS_RIVAL_SHARE * worst->charge_ns;
    bool may_be_waiting = (late->excess.place == RS_PLACE_DEVICE && !is_alike) ||
                          late->excess.sure_ns < RS_RIVAL_SHARE * sure_share * late->excess.ns;
    bool is_minor = late->excess.ns < RS_BYSTANDER_SHARE * worst->excess.ns ||
                    late->charge_ns < RS_BYSTANDER_SHARE * worst->charge_ns;
    return !late->is_proven || may_be_waiting || is_minor ? RS_STANDING_VICTIM : RS_STANDING_CULPRIT;
}

/*
 * A charge can overstate a rank's excess, and of two ranks that are charged alike one may be the other's victim. So the
 * worst is the most charged of those that have much excess, or else its rival that is slower in most of its gaps.
 */
static void put_worst_first(rs_late_ranks *ranks)
{
    double most_ns = 0;
    struct rs_late_rank *worst = NULL;
    RS_VEC_FOR (late, ranks) {
        most_ns = late->is_proven ? fmax(most_ns, late->excess.ns) : most_ns;
    }
    RS_VEC_FOR (late, ranks) {
        if (late->is_proven && late->excess.ns >= RS_BYSTANDER_SHARE * most_ns &&
            (worst == NULL ||
             (is_slower(late) && !is_slower(worst) && late->charge_ns >= RS_RIVAL_SHARE * worst->charge_ns))) {
            worst = late;
        }
    }
    if (worst != NULL) {
        struct rs_late_rank first = *worst;
        *worst = *ranks->items;
        *ranks->items = first;
    }
}

/* Keeps the worst, and those that are to blame beside it. Gives whether it dropped any. */
static bool drop_bystanders(struct rs_judge *judge, rs_late_ranks *ranks, rs_late_ranks *victims)
{
    size_t count = ranks->count;
    put_worst_first(ranks);
    ranks->count = 1;
    for (const struct rs_late_rank *late = ranks->items + 1; late < ranks->items + count; late++) {
        enum rs_standing standing = standing_beside(judge, late, ranks->items);
        if (standing == RS_STANDING_CULPRIT) {
            ranks->items[ranks->count++] = *late;
        } else if (late->is_proven) {
            record(judge, late, standing, NAN);
            RS_VEC_APPEND(victims, late, standing == RS_STANDING_VICTIM);
        }
    }
    return ranks->count < count;
}

static bool sees_too_few(const struct rs_summary *summary)
{
    return (double)summary->slots < RS_LEAST_SEEN * summary->world_size;
}

/* Whether a machine's own noise could have lost so much, in so few steps. */
static bool could_be_noise(const struct rs_judge *judge, const struct rs_late_rank *worst, double lost_ns,
                           bool is_large)
{
    bool is_often = (double)rs_blocks_behind(judge, worst) >= RS_LEAST_STEPS;
    if (worst->loader_ns > 0 || (is_often && worst->sigmas >= RS_BRIEF_SIGMAS * judge->result->needed_sigmas)) {
        return false;
    }
    bool is_brief = (double)judge->blocks.count <= RS_FEW_STEPS || lost_ns < RS_LEAST_LOSS_NS;
    return lost_ns < RS_LEAST_NAMING_NS || (is_brief && !is_large);
}

/* A large excess that the replay cannot confirm is never healthy. Only a late launch that was caught up is excused. */
static enum rs_standing standing_of_cheap(const struct rs_judge *judge, const struct rs_late_rank *worst)
{
    double excess_ns = worst->excess.may_catch_up ? fmin(worst->excess.ns, worst->charge_ns) : worst->charge_ns;
    return rs_judge_weigh(judge, excess_ns, worst->stretch) >= RS_ABSORBED_MARGIN ? RS_STANDING_ABSORBED
                                                                                  : RS_STANDING_CHEAP;
}

static enum rs_standing standing_of_proven(const struct rs_judge *judge, const struct rs_late_rank *worst,
                                           struct rs_price price)
{
    double weight = rs_judge_weigh(judge, price.lost_ns, price.stretch);
    bool is_large = weight >= RS_DOUBT_MARGIN;
    /* The peers' jitter absorbs part of what a slightly slower rank loses. */
    bool loses_enough = is_slower(worst) && rs_judge_weigh(judge, worst->excess.ns, worst->stretch) >= 1;
    if (weight < (loses_enough ? RS_LEAST_PASSED_ON : 1)) {
        return standing_of_cheap(judge, worst);
    }
    /* Slow transfers make their members late elsewhere, and behind overlap that can pass for own time. */
    if (judge->lost_ns > price.lost_ns && rs_overlap_is_seen(&judge->summary->overlap) && !is_slower(worst) &&
        worst->excess.place != RS_PLACE_HOST) {
        return RS_STANDING_VICTIM;
    }
    if (worst->excess.only_launches_late ||
        (sees_too_few(judge->summary) && (!is_large || judge->summary->overlap.any_hidden))) {
        return RS_STANDING_ABSORBED;
    }
    if ((judge->has_stopped && !is_large) || could_be_noise(judge, worst, price.lost_ns, is_large)) {
        return RS_STANDING_THIN;
    }
    bool is_beyond_nature = loses_enough || weight >= RS_NAMING_MARGIN ||
                            (rs_judge_weigh(judge, worst->excess.ns, worst->stretch) >= RS_EXCESS_MARGIN);
    return is_beyond_nature ? RS_STANDING_CULPRIT : RS_STANDING_MARGINAL;
}

static void judge_proven(struct rs_judge *judge, rs_late_ranks *proven)
{
    rs_late_ranks victims = {0};
    add_overshadowed(judge, proven);
    /* A rank that is dropped becomes a peer of the rest, and may show that they are no slower. */
    do {
        rs_measure_late_ranks(judge, proven);
    } while (drop_bystanders(judge, proven, &victims));
    /* What passed for a victim's own time would go with the culprit, and would otherwise hold the replay back. */
    if (victims.count > 0) {
        RS_VEC_APPEND(&victims, proven->items, proven->count);
        rs_measure_late_ranks(judge, &victims);
    }
    RS_VEC_FREE(&victims);
    struct rs_price price = rs_price_late_ranks(judge, proven);
    enum rs_standing standing = standing_of_proven(judge, proven->items, price);
    RS_VEC_FOR (late, proven) {
        record(judge, late, standing, price.lost_ns);
        judge->named[late->slot] = true;
    }
    if (standing == RS_STANDING_CULPRIT || standing == RS_STANDING_MARGINAL) {
        rs_judge_accept(judge, price);
        rs_report_late_ranks(judge, proven, price, standing == RS_STANDING_CULPRIT);
    }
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

static int most_awaited_first(const void *a, const void *b)
{
    const struct rs_awaited_rank *left = a;
    const struct rs_awaited_rank *right = b;
    return left->charge_ns != right->charge_ns ? RS_COMPARE(right->charge_ns, left->charge_ns)
                                               : RS_COMPARE(left->rank, right->rank);
}

void rs_find_late_ranks(struct rs_judge *judge)
{
    rs_late_ranks candidates = list_candidates(judge);
    rs_late_ranks proven = {0};
    judge->result->needed_sigmas = sqrt(2 * log((double)judge->summary->slots)) + RS_NAMING_SIGMAS;
    for (size_t round = 0, next = 0, tested = 1; round < MAX_ROUNDS && tested > 0 && next < candidates.count; round++) {
        tested = prove_next(judge, (rs_late_ranks){candidates.items + next, candidates.count - next}, &proven);
        next += tested;
    }
    if (proven.count > 0) {
        judge_proven(judge, &proven);
    }
    RS_VEC_SORT(&judge->result->awaited, most_awaited_first);
    doubt_suspects(judge);
    RS_VEC_FREE(&candidates);
    RS_VEC_FREE(&proven);
}
