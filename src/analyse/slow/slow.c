/* Judges a summary: looks for each cause in turn, and says whether what is left has earned the name of healthy. */
#include "analyse/slow/slow.h"

#include "analyse/robust.h"
#include "analyse/slow/graphs.h"
#include "analyse/slow/judge.h"
#include "analyse/slow/reduce/running.h"
#include "analyse/slow/steps.h"

#include <math.h>

static struct rs_budget sum_budgets(const struct rs_summary *summary)
{
    struct rs_budget sum = {0};
    for (size_t slot = 0; slot < summary->slots; slot++) {
        struct rs_budget one = rs_rank_budget(&summary->ranks[slot]);
        if (one.total_ns <= INT64_MAX - sum.total_ns) {
            sum = (struct rs_budget){sum.total_ns + one.total_ns, sum.work_ns + one.work_ns,
                                     sum.transfer_ns + one.transfer_ns, sum.waiting_ns + one.waiting_ns};
        }
    }
    return sum;
}

/* What a whole stage is charged is the stage's, and no rank's. */
static void excuse_stages(struct rs_judge *judge)
{
    RS_VEC(double) column = {0};
    for (size_t stage = 0; stage < judge->roles.stages; stage++) {
        const rs_slot_list *slots = &judge->roles.list.items[stage];
        for (size_t block = 0; block < judge->blocks.count; block++) {
            column.count = 0;
            RS_VEC_FOR (slot, slots) {
                RS_VEC_PUSH(&column, rs_judge_charges(judge, *slot)[block]);
            }
            float shared_ns = (float)fmax(rs_median(column.items, column.count), 0);
            RS_VEC_FOR (slot, slots) {
                rs_judge_charges(judge, *slot)[block] -= shared_ns;
            }
        }
    }
    RS_VEC_FREE(&column);
}

/* The wall time, without warm-up and without the time in which a server had nothing to do. */
static double judged_ns(const struct rs_judge *judge)
{
    double idle_ns = 0;
    for (size_t slot = 0; slot < judge->summary->slots; slot++) {
        idle_ns += judge->summary->ranks[slot].idle_ns;
    }
    double busy_share = 1 - fmin(idle_ns / fmax((double)judge->result->budget.total_ns, 1), 1);
    return fmax(fmin(busy_share * rs_blocks_ns(&judge->blocks, rs_all_blocks(&judge->blocks)), (double)RS_MAX_TIME), 1);
}

/* The heat map must agree with the verdict, so a charge that was found to cost little is shown at its price. */
static float share_that_costs(const struct rs_judge *judge, size_t slot)
{
    RS_VEC_FOR (awaited, &judge->result->awaited) {
        bool is_cleared = awaited->standing == RS_STANDING_CHEAP || awaited->standing == RS_STANDING_VICTIM;
        if (is_cleared && awaited->rank == judge->summary->ranks[slot].rank) {
            return (float)fmin(fmax(awaited->lost_ns, 0) / awaited->charge_ns, 1);
        }
    }
    return 1;
}

static void list_costs(const struct rs_judge *judge)
{
    const struct rs_summary *summary = judge->summary;
    struct rs_slow_result *result = judge->result;
    result->bin_count = summary->by_rank.used;
    result->first_ns = summary->by_rank.first_ns;
    result->bin_ns = summary->by_rank.bin_ns;
    result->cost_ns = rs_alloc(summary->slots * result->bin_count, sizeof *result->cost_ns);
    for (size_t slot = 0; slot < summary->slots; slot++) {
        float share = share_that_costs(judge, slot);
        float loads[RS_MAX_BLOCKS];
        rs_blocks_fold(&judge->blocks, rs_rank_row(summary, slot, RS_ROW_LOAD), loads);
        for (size_t block = 0; block < judge->blocks.count; block++) {
            size_t first = judge->blocks.first_bins[block];
            size_t end = judge->blocks.first_bins[block + 1];
            float cost_ns = fmaxf(share * rs_judge_charges(judge, (int32_t)slot)[block] + loads[block], 0);
            for (size_t bin = first; bin < end; bin++) {
                result->cost_ns[slot * result->bin_count + bin] = cost_ns / (float)(end - first);
            }
        }
    }
}

/* Finding nothing means something only if there was enough to look at. */
static void doubt_thin_evidence(struct rs_judge *judge)
{
    const struct rs_summary *summary = judge->summary;
    const struct rs_steps *steps = &judge->result->steps;
    double timed_ops = 0;
    double syncs = 0;
    for (size_t slot = 0; slot < summary->slots; slot++) {
        timed_ops += (double)summary->ranks[slot].timed_ops;
        syncs += (double)summary->ranks[slot].syncs / (double)summary->slots;
    }
    bool is_short = steps->count > 0 ? (double)steps->count < RS_LEAST_STEPS : syncs < RS_LEAST_SYNCS;
    if (2 * timed_ops < (double)summary->ops) {
        rs_judge_doubt(judge,
                       timed_ops == 0 ? "no operation has a start and an end to judge the pace by"
                                      : "most operations lack a start and an end to judge the pace by",
                       "Record the job with 'rankscope run' or PyTorch's profiler, which time each operation.");
    } else if (summary->slots < 2) {
        rs_judge_doubt(judge, "there is only one rank, and nothing to compare it with",
                       "Give the files of every rank.");
    } else if (is_short && (steps->count > 0 || (double)summary->ops < 2 * RS_LEAST_SYNCS * (double)summary->slots)) {
        rs_judge_doubt(judge, "the trace is too short to show what recurs",
                       "Record at least three steps of every rank.");
    } else if (!rs_judge_has_steps(judge) && !summary->is_undated &&
               (double)(judge->result->judged_ns + judge->result->warm_up_ns) < RS_LEAST_SYNCS * RS_LEAST_LOSS_NS) {
        rs_judge_doubt(judge, "the trace is too brief to tell a delay from the scheduler's noise",
                       "Record at least three steps of every rank.");
    } else if (is_short || (syncs < 1 && judge->roles.stages < 2)) {
        rs_judge_doubt(judge, "too few collectives join ranks that do the same work",
                       "Compare this run with a good one, using 'rankscope diff'.");
    }
}

/* The work that was not judged, as a share of what was: the warm-up, or else what came before first uses. */
static double unjudged_share(const struct rs_judge *judge, double judged_ns)
{
    const struct rs_slow_result *result = judge->result;
    if (result->warm_up_ns > 0) {
        return fmin(judge->blocks.warm_up_share, (double)result->warm_up_ns / judged_ns);
    }
    bool is_measured = result->steps.count > 1 && result->budget.work_ns > 0;
    return is_measured ? fmin((double)rs_budget_unknown(&result->budget) / (double)result->budget.work_ns,
                              1 / (double)(result->steps.count - 1))
                       : 0;
}

/* What all the blocks would have lost at the rate of the first. */
static double lost_at_first_rate(const struct rs_judge *judge)
{
    return judge->lost_by_block[0] * (double)judge->blocks.count;
}

/* The others waited in their first operation until a culprit's record began, and nothing before it can be compared. */
static double first_wait_ns(const struct rs_judge *judge)
{
    const struct rs_summary *summary = judge->summary;
    struct rs_span starts = RS_NO_SPAN;
    int64_t culprit_ns = INT64_MIN;
    for (size_t slot = 0; slot < summary->slots && !judge->blocks.has_warm_up && !summary->has_forgotten; slot++) {
        if (summary->ranks[slot].first_ns != RS_NO_TIME && !summary->ranks[slot].is_warm) {
            int64_t ns = rs_common_time(&summary->clocks[slot], summary->ranks[slot].first_ns);
            rs_span_cover(&starts, ns);
            culprit_ns = judge->named[slot] ? RS_MAX(culprit_ns, ns) : culprit_ns;
        }
    }
    double step_loss_ns = lost_at_first_rate(judge) / fmax((double)judge->result->steps.count - 1, 1);
    return fmin(fmax((double)culprit_ns - (double)starts.first_ns, 0), step_loss_ns);
}

/* Over the whole trace. What was there from the start is taken to have cost as much in the work that was not judged. */
static double slowdown_of(const struct rs_judge *judge)
{
    double judged_ns =
        fmax(rs_blocks_ns(&judge->blocks, rs_all_blocks(&judge->blocks)), (double)judge->result->judged_ns);
    double unjudged_ns = lost_at_first_rate(judge) * unjudged_share(judge, judged_ns);
    double lost_ns = judge->lost_ns + fmax(unjudged_ns, first_wait_ns(judge));
    /* Bare durations can add up to more than the time between their stamps. */
    double taken_ns = fmax(judged_ns + (double)judge->result->warm_up_ns,
                           (double)judge->result->budget.total_ns / (double)judge->summary->slots);
    return lost_ns + 1 < RS_MOST_LOSS * taken_ns ? taken_ns / (taken_ns - lost_ns) : NAN;
}

static void find_causes(struct rs_judge *judge)
{
    const struct rs_summary *summary = judge->summary;
    struct rs_slow_result *result = judge->result;
    rs_blocks_cut(&judge->blocks, summary, &result->steps);
    result->judged_ns = (int64_t)judged_ns(judge);
    result->warm_up_ns =
        judge->blocks.has_warm_up && !summary->is_undated ? judge->blocks.starts[0] - summary->span.first_ns : 0;
    judge->named = rs_alloc(summary->slots, sizeof *judge->named);
    judge->charges = rs_alloc(summary->slots * judge->blocks.count, sizeof *judge->charges);
    for (int32_t slot = 0; (size_t)slot < summary->slots; slot++) {
        rs_blocks_fold(&judge->blocks, rs_rank_row(summary, (size_t)slot, RS_ROW_CHARGE),
                       rs_judge_charges(judge, slot));
    }
    excuse_stages(judge);
    rs_charge_lone_ranks(judge);
    rs_find_slow_links(judge);
    rs_find_slow_transfers(judge);
    rs_find_late_ranks(judge);
    rs_find_uneven_load(judge);
    rs_find_slow_stages(judge);
    rs_find_rotating(judge);
    rs_find_slow_replicas(judge);
    list_costs(judge);
    result->slowdown = slowdown_of(judge);
    result->unjudged = judge->lost_ns > 0 ? NULL : result->unjudged;
    free(judge->named);
    free(judge->charges);
}

void rs_summary_judge(const struct rs_summary *summary, double min_loss, rs_findings *findings,
                      struct rs_slow_result *result)
{
    *result = (struct rs_slow_result){.slowdown = 1, .budget = sum_budgets(summary), .steps = rs_find_steps(summary)};
    struct rs_judge judge = {.summary = summary,
                             .replay = {summary, rs_summary_graph(summary)},
                             .has_stopped = findings->count > 0,
                             .min_loss = min_loss,
                             .findings = findings,
                             .result = result};
    judge.replay.taper = rs_taper_of(summary, judge.replay.graph, &result->steps);
    rs_roles_find(&judge.roles, summary);
    result->role_count = (int32_t)judge.roles.list.count;
    for (size_t slot = 0; slot < summary->slots; slot++) {
        RS_VEC_PUSH(&result->ranks, (struct rs_slow_rank){summary->ranks[slot].rank, judge.roles.of_slot[slot]});
    }
    if (summary->ops > 0 && !rs_span_is_empty(summary->span)) {
        find_causes(&judge);
    }
    if (judge.lost_ns == 0) {
        doubt_thin_evidence(&judge);
        rs_doubt_network(&judge);
    }
    if (summary->is_undated) {
        result->steps.median_ns = 0;
    }
    rs_replay_free(&judge.replay);
    rs_roles_free(&judge.roles);
}

void rs_slow_result_free(struct rs_slow_result *result)
{
    RS_VEC_FREE(&result->ranks);
    RS_VEC_FREE(&result->steps.starts);
    RS_VEC_FREE(&result->awaited);
    free(result->cost_ns);
    result->cost_ns = NULL;
}
