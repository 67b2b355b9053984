/* slow_stage: a stage of the pipeline in which every rank has more to do than those of the other stages. */
#include "analyse/robust.h"
#include "analyse/slow/price.h"
#include "base/intern.h"
#include "base/units.h"

#include <math.h>

#define RANKS_SAMPLED 32

struct stage {
    float own[RS_MAX_BLOCKS]; /* of its median rank; later, beyond that of the median stage */
    struct rs_stretch stretch;
    double excess_ns; /* these two are over that stretch; 0 unless it is heavy */
    double usual_ns;
    bool has_changed;  /* it kept pace before that stretch, and is steadily heavy in it */
    double sending_ns; /* the mean of its ranks', over the whole trace */
};

static void measure_stage(const struct rs_judge *judge, const rs_slot_list *slots, size_t blocks, struct stage *stage)
{
    float own[RANKS_SAMPLED][RS_MAX_BLOCKS];
    double column[RANKS_SAMPLED];
    size_t count = 0;
    for (size_t i = 0; i < slots->count; i += slots->count / RANKS_SAMPLED + 1) {
        if (!judge->named[slots->items[i]]) {
            rs_blocks_fold(&judge->blocks, rs_rank_row(judge->summary, (size_t)slots->items[i], RS_ROW_OWN),
                           own[count++]);
            stage->sending_ns +=
                (judge->summary->ranks[slots->items[i]].sending_ns - stage->sending_ns) / (double)count;
        }
    }
    for (size_t block = 0; block < blocks; block++) {
        for (size_t i = 0; i < count; i++) {
            column[i] = own[i][block];
        }
        stage->own[block] = (float)rs_median(column, count);
    }
}

/* Stages work at different times within a step, so they are compared by their totals, and blocks only date it. */
static void find_excess(const struct rs_judge *judge, struct stage *stages, size_t place, const float *usual,
                        double *column)
{
    struct stage *stage = &stages[place];
    float excess[RS_MAX_BLOCKS];
    for (size_t block = 0; block < judge->blocks.count; block++) {
        excess[block] = stage->own[block] - usual[block];
    }
    struct rs_stretch all = rs_all_blocks(&judge->blocks);
    stage->stretch = rs_stretch_of_loss(&judge->blocks, excess, judge->min_loss / 2);
    stage->stretch = (double)(all.end - rs_stretch_length(stage->stretch)) < RS_LEAST_STEPS ? all : stage->stretch;
    for (size_t other = 0; other < judge->roles.stages; other++) {
        column[other] = rs_stretch_sum(stages[other].own, stage->stretch);
    }
    stage->usual_ns = rs_median(column, judge->roles.stages);
    double length = (double)rs_stretch_length(stage->stretch);
    double excess_ns = rs_stretch_sum(stage->own, stage->stretch) - stage->usual_ns;
    bool recurs = length >= fmin(RS_LEAST_STEPS, (double)all.end) && stage->usual_ns > 0;
    double steady_ns = rs_stretch_quantile(excess, stage->stretch, 0.5);
    stage->has_changed =
        stage->stretch.first > 0 && steady_ns * length > RS_EVEN_LOSS * excess_ns &&
        rs_stretch_quantile(excess, (struct rs_stretch){0, stage->stretch.first}, 0.5) < RS_BYSTANDER_SHARE * steady_ns;
    /* Sends to another host take longer, and a stage that waits for them would seem to have more to do. */
    bool is_only_sending =
        stage->sending_ns > RS_MOSTLY_SENDING * excess_ns && excess_ns < RS_ORDINARY_SENDS * stage->usual_ns;
    stage->excess_ns = recurs && !is_only_sending ? excess_ns : 0;
}

/* The blocks up to where the first record ends, since a stage whose files are behind would seem to do nothing. */
static size_t count_whole_blocks(const struct rs_judge *judge)
{
    const struct rs_summary *summary = judge->summary;
    int64_t end_ns = rs_judge_earliest_end(judge);
    bool is_whole = (double)summary->span.last_ns - (double)end_ns < judge->blocks.step_ns;
    return is_whole ? judge->blocks.count : rs_block_at(&judge->blocks, end_ns);
}

/* Fills `usual` with the median stage's own time. The caller frees the stages. */
static struct stage *measure_stages(const struct rs_judge *judge, float *usual, double *column)
{
    size_t count = judge->roles.stages;
    struct stage *stages = rs_alloc(count, sizeof *stages);
    size_t whole = count_whole_blocks(judge);
    for (size_t place = 0; place < count; place++) {
        measure_stage(judge, &judge->roles.list.items[place], whole, &stages[place]);
    }
    for (size_t block = 0; block < judge->blocks.count; block++) {
        for (size_t place = 0; place < count; place++) {
            column[place] = stages[place].own[block];
        }
        usual[block] = (float)rs_median(column, count);
    }
    return stages;
}

static void charge_pauses(struct rs_judge *judge, int32_t slot, float *own, const float *usual)
{
    struct rs_stretch all = rs_all_blocks(&judge->blocks);
    for (size_t block = 0; block < all.end; block++) {
        own[block] -= usual[block];
    }
    double steady_ns = rs_stretch_quantile(own, all, 0.5);
    double limit_ns =
        steady_ns + fmax(RS_LONE_PAUSE * judge->blocks.step_ns, RS_PAUSE_SIGMAS * rs_short_term_spread(own, all.end));
    for (size_t first = 0, end = 0; first < all.end; first = ++end) {
        while (end < all.end && own[end] > limit_ns) {
            end++;
        }
        /* A pause may straddle two blocks. What lasts longer is for the search for slow stages. */
        for (size_t block = first; end - first <= 2 && block < end; block++) {
            rs_judge_charges(judge, slot)[block] = (float)(own[block] - steady_ns);
        }
    }
}

void rs_charge_lone_ranks(struct rs_judge *judge)
{
    if (judge->roles.stages < 2 || (double)judge->blocks.count < RS_LEAST_STEPS) {
        return;
    }
    float usual[RS_MAX_BLOCKS];
    double *column = rs_alloc(judge->roles.stages, sizeof *column);
    struct stage *stages = measure_stages(judge, usual, column);
    for (size_t place = 0; place < judge->roles.stages; place++) {
        if (judge->roles.list.items[place].count == 1) {
            charge_pauses(judge, judge->roles.list.items[place].items[0], stages[place].own, usual);
        }
    }
    free(column);
    free(stages);
}

static void lighten(struct rs_judge *judge, int32_t slot, const struct stage *stage)
{
    const struct rs_graph *graph = judge->replay.graph;
    float *cuts = &judge->replay.trial.cuts[judge->replay.first_node[slot]];
    float share = (float)(stage->excess_ns / (stage->usual_ns + stage->excess_ns));
    for (size_t i = 0; i < graph->ranks[slot].nodes.count; i++) {
        const struct rs_node *node = &graph->ranks[slot].nodes.items[i];
        if ((node->flags & RS_NODE_COMPARABLE) &&
            rs_stretch_holds(&judge->blocks, stage->stretch, rs_node_time(graph, node))) {
            cuts[i] += share * (node->ns - cuts[i]);
        }
    }
}

/* The program does not change shape as it runs, so a stage on one host that slows down is that host's fault. */
static struct rs_finding *report_changed_stage(struct rs_judge *judge, struct rs_price price, const bool *slots,
                                               int64_t excess_ns)
{
    struct rs_finding *finding = rs_judge_report(judge, RS_FINDING_LATE_RANK, price, slots);
    finding->ranks_are_culprits = true;
    finding->summary = rs_intern_format("%s slowed down by %s a step, which holds up the whole pipeline.",
                                        rs_capitalised(rs_show_ranks(finding->ranks.items, finding->ranks.count)),
                                        rs_show_duration(excess_ns).text);
    finding->advice = "Check the host and its GPUs (throttling, errors, CPU load); drain it if it goes on.";
    rs_finding_add_reason(finding, "No other host runs this stage, but it kept pace with the other stages before.");
    rs_finding_add_text(finding, "where", "unknown");
    return finding;
}

static struct rs_finding *report_heavy_stage(struct rs_judge *judge, struct rs_price price, const bool *slots,
                                             const struct stage *stage, size_t number, bool one_host)
{
    struct rs_finding *finding = rs_judge_report(judge, RS_FINDING_SLOW_STAGE, price, slots);
    finding->summary = rs_intern_format(
        "Pipeline stage %zu (of 0-%zu) has %.0f%% more to do than the others%s.", number, judge->roles.stages - 1,
        RS_PERCENT * stage->excess_ns / stage->usual_ns, one_host ? ", or its host is slow" : "; no rank is at fault");
    finding->advice = one_host
                          ? "Move layers off that stage; if its work is no heavier than the others', check its host."
                          : "Move layers off that stage. Replacing hosts will not help.";
    rs_finding_add_reason(
        finding, "Outside communication stage %zu takes %s a step, against %s for the usual stage.", number,
        rs_show_duration(rs_judge_per_step(judge, stage->usual_ns + stage->excess_ns, stage->stretch)).text,
        rs_show_duration(rs_judge_per_step(judge, stage->usual_ns, stage->stretch)).text);
    rs_finding_add_int(finding, "stage", (int64_t)number);
    rs_finding_add_int(finding, "stages", (int64_t)judge->roles.stages);
    return finding;
}

/* The report's heat map shows the stage, as it does a late rank. */
static void report(struct rs_judge *judge, struct rs_price price, const bool *slots, const struct stage *stage,
                   size_t number)
{
    bool one_host = judge->roles.list.items[number].count == 1 || rs_judge_common_host(judge, slots) != NULL;
    int64_t excess_ns = rs_judge_per_step(judge, stage->excess_ns, stage->stretch);
    bool is_alone = true;
    for (int32_t slot = 0; (size_t)slot < judge->summary->slots; slot++) {
        is_alone &= !slots[slot] || (size_t)judge->roles.of_slot[slot] == number;
        judge->named[slot] |= slots[slot];
        for (size_t block = stage->stretch.first; slots[slot] && block < stage->stretch.end; block++) {
            rs_judge_charges(judge, slot)[block] +=
                (float)(stage->excess_ns / (double)rs_stretch_length(stage->stretch));
        }
    }
    bool has_changed = one_host && is_alone && stage->has_changed;
    struct rs_finding *finding = has_changed ? report_changed_stage(judge, price, slots, excess_ns)
                                             : report_heavy_stage(judge, price, slots, stage, number, one_host);
    rs_finding_add_int(finding, "excess_ns_per_step", excess_ns);
    rs_judge_add_chain(judge, finding, slots);
}

static void price_and_report(struct rs_judge *judge, const struct stage *stages, const struct stage *heaviest)
{
    bool *slots = rs_alloc(judge->summary->slots, sizeof *slots);
    rs_replay_try(&judge->replay);
    for (size_t place = 0; place < judge->roles.stages; place++) {
        RS_VEC_FOR (slot, &judge->roles.list.items[place]) {
            slots[*slot] = stages[place].excess_ns >= RS_RIVAL_SHARE * heaviest->excess_ns;
            if (slots[*slot]) {
                lighten(judge, *slot, &stages[place]);
            }
        }
    }
    struct rs_covered coverage = rs_judge_coverage(judge, heaviest->stretch, NULL);
    struct rs_price price =
        rs_judge_price(judge, (struct rs_trial){heaviest->stretch, coverage, heaviest->excess_ns, slots});
    if (rs_judge_weigh(judge, price.lost_ns, price.stretch) >= RS_NAMING_MARGIN) {
        rs_judge_accept(judge, price);
        report(judge, price, slots, heaviest, (size_t)(heaviest - stages));
    }
    free(slots);
}

void rs_find_slow_stages(struct rs_judge *judge)
{
    if (judge->roles.stages < 2) {
        return;
    }
    float usual[RS_MAX_BLOCKS];
    double *column = rs_alloc(judge->roles.stages, sizeof *column);
    struct stage *stages = measure_stages(judge, usual, column);
    const struct stage *heaviest = stages;
    for (size_t place = 0; place < judge->roles.stages; place++) {
        find_excess(judge, stages, place, usual, column);
        heaviest = stages[place].excess_ns > heaviest->excess_ns ? &stages[place] : heaviest;
    }
    free(column);
    /* The waits that another cause makes can hide the other stages' work, or pass for this one's. */
    bool is_distorted =
        judge->lost_ns > 0 && (rs_overlap_is_seen(&judge->summary->overlap) || heaviest->sending_ns > 0);
    if (!is_distorted && rs_judge_weigh(judge, heaviest->excess_ns, heaviest->stretch) >= 1) {
        price_and_report(judge, stages, heaviest);
    }
    free(stages);
}
