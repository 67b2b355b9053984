/*
 * rotating: a different rank is late each time. Every job loses something to jitter, so this needs either pauses far
 * outside the jitter, as garbage collection makes, or work that varies more than any hardware does.
 */
#include "analyse/robust.h"
#include "analyse/slow/price.h"
#include "analyse/slow/usual.h"
#include "base/intern.h"
#include "base/units.h"

#include <math.h>

#define RANKS_SAMPLED 256
/* For normal noise: half the root of pi. */
#define SIGMAS_PER_MEAN_CHANGE 0.886

/* The ranks that were furthest behind. */
struct turns {
    size_t count;
    size_t ranks; /* distinct */
    size_t most;  /* of one rank */
    double excess_ns;
};

static void add_turn(struct turns *turns, size_t *by_slot, int32_t slot, double excess_ns)
{
    turns->count++;
    turns->ranks += by_slot[slot]++ == 0;
    turns->most = RS_MAX(turns->most, by_slot[slot]);
    turns->excess_ns += excess_ns;
}

static struct turns find_worst_by_block(const struct rs_judge *judge, float *worst)
{
    int32_t slots[RS_MAX_BLOCKS] = {0};
    memset(worst, 0, judge->blocks.count * sizeof *worst);
    for (int32_t slot = 0; (size_t)slot < judge->summary->slots; slot++) {
        for (size_t block = 0; !judge->named[slot] && block < judge->blocks.count; block++) {
            slots[block] = rs_judge_charges(judge, slot)[block] > worst[block] ? slot : slots[block];
            worst[block] = fmaxf(worst[block], rs_judge_charges(judge, slot)[block]);
        }
    }
    struct turns turns = {0};
    size_t *by_slot = rs_alloc(judge->summary->slots, sizeof *by_slot);
    for (size_t block = 0; block < judge->blocks.count; block++) {
        if (worst[block] > 0) {
            add_turn(&turns, by_slot, slots[block], worst[block]);
        }
    }
    free(by_slot);
    return turns;
}

/*
 * Gives the deviation of a rank's charge in one step that ordinary jitter makes. In `variation` is, for each block,
 * that deviation with all that happened in it, as a share of a step. A block of several steps averages theirs away.
 */
static double measure_variation(const struct rs_judge *judge, float *variation)
{
    const struct rs_step_blocks *blocks = &judge->blocks;
    RS_VEC(double) spreads = {0};
    memset(variation, 0, blocks->count * sizeof *variation);
    for (size_t slot = 0; slot < judge->summary->slots; slot += (judge->summary->slots / RANKS_SAMPLED) | 1) {
        const float *charges = rs_judge_charges(judge, (int32_t)slot);
        if (!judge->named[slot]) {
            RS_VEC_PUSH(&spreads, rs_short_term_spread(charges, blocks->count));
            for (size_t block = 1; block < blocks->count; block++) {
                variation[block] += fabsf(charges[block] - charges[block - 1]);
            }
        }
    }
    double root_steps = sqrt(blocks->steps_each);
    for (size_t block = blocks->count; block-- > 1;) {
        variation[block] *=
            (float)(SIGMAS_PER_MEAN_CHANGE / root_steps / blocks->step_ns / fmax((double)spreads.count, 1));
        variation[0] = variation[block];
    }
    double jitter_ns = rs_median(spreads.items, spreads.count) / root_steps;
    RS_VEC_FREE(&spreads);
    return jitter_ns;
}

static struct rs_finding *report(struct rs_judge *judge, struct rs_price price, const struct turns *turns,
                                 const char *what, const char *pattern)
{
    rs_judge_accept(judge, price);
    struct rs_finding *finding = rs_judge_report(judge, RS_FINDING_ROTATING, price, NULL);
    rs_finding_add_reason(finding, "In %zu %s, %zu different ranks were furthest behind, none more than %zu times.",
                          turns->count, what, turns->ranks, turns->most);
    rs_finding_add_text(finding, "pattern", pattern);
    rs_finding_add_int(finding, "ranks_involved", (int64_t)turns->ranks);
    /* This explains the ranks that were awaited without proof. */
    RS_VEC_FOR (awaited, &judge->result->awaited) {
        bool is_unproven = awaited->standing == RS_STANDING_THIN || awaited->standing == RS_STANDING_ONCE;
        awaited->standing = is_unproven ? RS_STANDING_TURNS : awaited->standing;
    }
    return finding;
}

/* Cuts every own time that exceeds the usual one by `least_ns`. */
static struct turns cut_excess(struct rs_judge *judge, enum rs_peers peers, struct rs_stretch stretch, double least_ns)
{
    struct rs_replay *replay = &judge->replay;
    struct turns turns = {0};
    size_t *by_slot = rs_alloc(judge->summary->slots, sizeof *by_slot);
    rs_replay_try(replay);
    struct rs_peer_times *times = rs_peer_times_new(judge, NULL, peers);
    for (int32_t slot = 0; (size_t)slot < judge->summary->slots; slot++) {
        for (size_t at = replay->first_node[slot]; at < replay->first_node[slot + 1]; at++) {
            const struct rs_node *node = &replay->graph->ranks[slot].nodes.items[at - replay->first_node[slot]];
            if (!rs_node_shows_own_time(node)) {
                continue;
            }
            struct rs_usual usual = rs_usual_at(times, slot, node);
            float usual_ns = isnan(usual.ns) && peers == RS_PEERS_NEAREST ? usual.most_ns : usual.ns;
            float excess_ns = node->ns - replay->trial.cuts[at] - usual_ns;
            if (excess_ns > least_ns && rs_stretch_holds(&judge->blocks, stretch, rs_node_time(replay->graph, node))) {
                replay->trial.cuts[at] += excess_ns;
                add_turn(&turns, by_slot, slot, excess_ns);
            }
        }
    }
    rs_peer_times_free(times);
    free(by_slot);
    return turns;
}

static void doubt_pauses(struct rs_judge *judge, struct rs_price price, bool is_one)
{
    double longest_ns = price.lost_ns;
    RS_VEC_FOR (instance, &judge->replay.graph->instances) {
        longest_ns = fmax(longest_ns, fmin(instance->wait_ns, (double)RS_MAX_TIME));
    }
    if (is_one) {
        rs_judge_doubt(judge,
                       rs_intern_format("the job paused once, for %s", rs_show_duration((int64_t)longest_ns).text),
                       "See what happened on the hosts then: a stop signal, a snapshot or a stall of shared storage.");
    } else {
        rs_judge_doubt(judge,
                       rs_intern_format("ranks paused for %s in all, but too seldom to show a pattern",
                                        rs_show_duration((int64_t)price.lost_ns).text),
                       "Record more steps, which will show whether one rank pauses or all do.");
    }
}

static bool find_pauses(struct rs_judge *judge, const float *worst, struct turns by_block, double least_ns)
{
    const struct rs_step_blocks *blocks = &judge->blocks;
    float pauses[RS_MAX_BLOCKS] = {0};
    double paused_blocks = 0;
    for (size_t block = 0; block < blocks->count; block++) {
        pauses[block] = worst[block] > least_ns ? worst[block] : 0;
        paused_blocks += pauses[block] > 0;
    }
    struct rs_stretch stretch = rs_stretch_of_loss(blocks, pauses, judge->min_loss / 2);
    double seen_ns = rs_stretch_sum(pauses, rs_all_blocks(blocks));
    /* A block of several steps shows only its worst rank. */
    if (rs_stretch_length(stretch) == 0 || rs_judge_weigh(judge, seen_ns * blocks->steps_each, stretch) < 1) {
        return false;
    }
    double rest_ns = seen_ns - rs_stretch_quantile(pauses, rs_all_blocks(blocks), 1);
    bool is_one = rest_ns < RS_RECURRING_SHARE * seen_ns &&
                  rs_judge_weigh(judge, rest_ns * blocks->steps_each, rs_all_blocks(blocks)) < 1;
    struct rs_covered coverage = rs_judge_coverage(judge, stretch, pauses);
    struct turns turns = coverage.share > 0 ? cut_excess(judge, RS_PEERS_NEAREST, stretch, least_ns) : by_block;
    struct rs_price price =
        rs_judge_price(judge, (struct rs_trial){stretch, coverage, rs_stretch_sum(pauses, stretch), .is_random = true});
    double weight = rs_judge_weigh(judge, price.lost_ns, price.stretch);
    if (is_one || fmin((double)turns.count, paused_blocks) < RS_LEAST_PAUSES || turns.ranks < 2 ||
        weight < RS_NAMING_MARGIN) {
        if (weight >= RS_DOUBT_MARGIN) {
            doubt_pauses(judge, price, is_one);
        }
        return false;
    }
    struct rs_finding *finding = report(judge, price, &turns, "pauses", "pauses");
    finding->summary = rs_intern_format(
        "Ranks take turns to fall about %s behind; no rank is at fault.",
        rs_show_duration((int64_t)fmin(turns.excess_ns / (double)turns.count, (double)RS_MAX_TIME)).text);
    finding->advice = "Look for garbage collection (collect on all ranks at once), data loading and uneven batches.";
    return true;
}

static bool vary_together(const struct rs_judge *judge, int32_t a, int32_t b)
{
    const float *left = rs_judge_charges(judge, a);
    const float *right = rs_judge_charges(judge, b);
    double xy = 0;
    double xx = 0;
    double yy = 0;
    for (size_t block = 1; block < judge->blocks.count; block++) {
        double x = left[block] - left[block - 1];
        double y = right[block] - right[block - 1];
        xy += x * y;
        xx += x * x;
        yy += y * y;
    }
    return xy > RS_SHARED_VARIATION * sqrt(xx * yy);
}

static bool follows_the_data(const struct rs_judge *judge)
{
    size_t together = 0;
    RS_VEC_FOR (track, &judge->summary->tracks) {
        struct rs_slots slots = rs_track_slots(judge->summary, track);
        bool all = slots.count > 1;
        for (size_t i = 1; all && i < slots.count; i++) {
            all = vary_together(judge, slots.items[0], slots.items[i]);
        }
        together += all ? slots.count : 0;
    }
    return 2 * together >= judge->summary->slots;
}

static bool varies_beyond_jitter(const struct rs_judge *judge, double variation)
{
    if ((double)judge->blocks.count < RS_MANY_STEPS) {
        /* A few blocks give only a rough measure. */
        return variation > 2 * RS_MOST_JITTER;
    }
    return variation > RS_MOST_JITTER || (variation > RS_LEAST_VARIATION * judge->min_loss && follows_the_data(judge));
}

static void find_uneven_work(struct rs_judge *judge, const float *worst, struct turns turns, const float *variations)
{
    struct rs_stretch stretch = rs_all_blocks(&judge->blocks);
    double variation = rs_stretch_quantile(variations, stretch, 0.5);
    if (!varies_beyond_jitter(judge, variation) || turns.ranks < 2 || (double)judge->blocks.count < RS_LEAST_STEPS) {
        return;
    }
    struct rs_covered coverage = rs_judge_coverage(judge, stretch, NULL);
    if (coverage.share > 0) {
        cut_excess(judge, RS_PEERS_MEAN, stretch, -INFINITY);
    }
    struct rs_price price =
        rs_judge_price(judge, (struct rs_trial){stretch, coverage, rs_stretch_sum(worst, stretch), .is_random = true});
    if (rs_judge_weigh(judge, price.lost_ns, price.stretch) < RS_NAMING_MARGIN) {
        return;
    }
    struct rs_finding *finding = report(judge, price, &turns, rs_judge_block_name(judge), "uneven_work");
    finding->summary = rs_intern_format(
        "Work varies by %.0f%% of a step from rank to rank, and all wait for whichever has most; no rank is at fault.",
        RS_PERCENT * variation);
    finding->advice =
        "Balance the batches across ranks (sequence lengths, expert routing). Replacing hosts will not help.";
    finding->action = RS_NEXT_REBALANCE;
    rs_finding_add_decimal(finding, "variation", variation);
}

void rs_find_rotating(struct rs_judge *judge)
{
    float worst[RS_MAX_BLOCKS];
    float variation[RS_MAX_BLOCKS];
    struct turns turns = find_worst_by_block(judge, worst);
    double least_ns =
        fmax(RS_PAUSE_SIGMAS * measure_variation(judge, variation), judge->min_loss * judge->blocks.step_ns);
    /* Enqueue times do not show whether anybody waited for a passing lead. */
    bool is_timed = rs_rank_is_timed(&judge->summary->ranks[judge->summary->step_slot]);
    if (turns.count > 0 && judge->blocks.count > 1 && is_timed && !find_pauses(judge, worst, turns, least_ns)) {
        find_uneven_work(judge, worst, turns, variation);
    }
}
