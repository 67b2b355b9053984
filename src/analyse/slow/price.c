#include "analyse/slow/price.h"

#include "analyse/robust.h"

#include <math.h>

struct bounds {
    double least_ns;
    double most_ns;
};

static double overlap_ns(const struct rs_judge *judge, struct rs_stretch stretch)
{
    struct rs_span span = judge->replay.graph->span;
    return fmax(0, (double)RS_MIN(span.last_ns + 1, judge->blocks.starts[stretch.end]) -
                       (double)RS_MAX(span.first_ns, judge->blocks.starts[stretch.first]));
}

static double tapered_ns(const struct rs_judge *judge, struct rs_stretch stretch)
{
    return rs_taper_area(judge->replay.taper, judge->blocks.starts[stretch.first], judge->blocks.starts[stretch.end]);
}

/* A pause is in the graph or it is not, and a taper would only blur that. */
static bool is_steady(const float *weights, struct rs_stretch stretch)
{
    return weights == NULL ||
           rs_stretch_quantile(weights, stretch, RS_LOWER_QUARTILE) * (double)rs_stretch_length(stretch) >
               RS_EVEN_LOSS * rs_stretch_sum(weights, stretch);
}

struct rs_covered rs_judge_coverage(const struct rs_judge *judge, struct rs_stretch stretch, const float *weights)
{
    const struct rs_graph *graph = judge->replay.graph;
    bool has_nodes = graph->ranks[judge->summary->step_slot].nodes.count > 0;
    if (!has_nodes || graph->ops == judge->summary->ops) {
        return (struct rs_covered){has_nodes, has_nodes};
    }
    bool is_tapered = tapered_ns(judge, stretch) > judge->replay.taper.step_ns / 2 && is_steady(weights, stretch);
    double covered = 0;
    double tapered = 0;
    double all = 0;
    for (size_t block = stretch.first; block < stretch.end; block++) {
        struct rs_stretch one = {block, block + 1};
        double weight = weights != NULL ? fmax(weights[block], 0) : rs_blocks_ns(&judge->blocks, one);
        covered += weight * overlap_ns(judge, one) / rs_blocks_ns(&judge->blocks, one);
        tapered += weight * tapered_ns(judge, one) / rs_blocks_ns(&judge->blocks, one);
        all += weight;
    }
    if (all <= 0 || overlap_ns(judge, stretch) < (double)judge->result->steps.median_ns) {
        return (struct rs_covered){0};
    }
    return (struct rs_covered){(is_tapered ? tapered : covered) / all, covered / all, is_tapered};
}

static double step_length(const rs_times *starts, size_t step)
{
    return (double)starts->items[step + 1] - (double)starts->items[step];
}

typedef RS_VEC(double) lengths;

/* A rank is charged nothing after its record ends, though it may be as slow as ever, so later steps are in neither. */
static void sort_steps(const struct rs_judge *judge, struct rs_stretch stretch, lengths *inside, lengths *outside)
{
    const rs_times *starts = &judge->result->steps.starts;
    int64_t end_ns = rs_judge_earliest_end(judge);
    for (size_t step = 0; !judge->summary->is_undated && step + 1 < starts->count; step++) {
        if (rs_stretch_holds(&judge->blocks, stretch, starts->items[step]) ||
            rs_stretch_holds(&judge->blocks, stretch, starts->items[step + 1])) {
            RS_VEC_PUSH(inside, step_length(starts, step));
        } else if (starts->items[step] >= judge->blocks.starts[0] && starts->items[step] < end_ns) {
            RS_VEC_PUSH(outside, step_length(starts, step));
        }
    }
}

/* From how much longer the steps in a stretch took than the others, less what earlier causes explain of that. */
static struct bounds compare_steps(const struct rs_judge *judge, struct rs_stretch stretch, lengths *inside,
                                   lengths *outside)
{
    double steps = (double)inside->count;
    double inside_ns = 0;
    RS_VEC_FOR (length_ns, inside) {
        inside_ns += *length_ns;
    }
    double usual_ns = rs_median(outside->items, outside->count);
    double median_ns = rs_median(inside->items, inside->count);
    double spread_ns = rs_spread(outside->items, outside->count, usual_ns);
    if ((double)outside->count < RS_FEW_STEPS) {
        spread_ns = fmax(spread_ns, rs_spread(inside->items, inside->count, median_ns));
    }
    double doubt_ns = RS_PACE_SIGMAS * spread_ns * sqrt(steps + steps * steps / (double)outside->count);
    double grown_ns = inside_ns - steps * usual_ns;
    /* By the median step, since a stall in the stretch may be another's doing. */
    double steadily_ns = fmin(grown_ns, steps * (median_ns - usual_ns));
    /* The others are no baseline if they are the longer, or are few and no shorter: the cause may act there too. */
    if (grown_ns < -2 * doubt_ns || ((double)outside->count < RS_FEW_STEPS && steadily_ns < 2 * doubt_ns)) {
        return (struct bounds){0, INFINITY};
    }
    double share = (double)rs_stretch_length(stretch) / (double)judge->blocks.count;
    double explained_ns =
        share < 1 ? (rs_stretch_sum(judge->lost_by_block, stretch) - share * judge->lost_ns) / (1 - share) : 0;
    double scale = fmax(1, rs_blocks_ns(&judge->blocks, stretch) / inside_ns);
    return (struct bounds){scale * (steadily_ns - doubt_ns) - explained_ns,
                           scale * (grown_ns + doubt_ns) - explained_ns};
}

static struct bounds bounds_by_pace(const struct rs_judge *judge, struct rs_stretch stretch)
{
    lengths inside = {0};
    lengths outside = {0};
    sort_steps(judge, stretch, &inside, &outside);
    struct bounds bounds = {0, INFINITY};
    if ((double)inside.count >= RS_LEAST_STEPS && outside.count > 1) {
        bounds = compare_steps(judge, stretch, &inside, &outside);
    }
    RS_VEC_FREE(&inside);
    RS_VEC_FREE(&outside);
    return bounds;
}

static double gain_of(const struct rs_judge *judge, const struct rs_trial *trial, bool is_tapered)
{
    const double *now = is_tapered ? judge->replay.trial.tapered_gains : judge->replay.trial.gains;
    const double *kept = is_tapered ? judge->replay.kept.tapered_gains : judge->replay.kept.gains;
    RS_VEC(double) gains = {0};
    for (size_t slot = 0; slot < judge->summary->slots; slot++) {
        if (trial->slots == NULL || trial->slots[slot]) {
            RS_VEC_PUSH(&gains, now[slot] - kept[slot]);
        }
    }
    double gain_ns = rs_quantile(gains.items, gains.count, trial->is_theirs ? 1 : 0.5);
    RS_VEC_FREE(&gains);
    return gain_ns;
}

/*
 * The pace that the replay gives is the same whichever steps the graph holds, though the gain is not. This is the time
 * of the stretch beyond that pace, or NaN if the graph holds too little of it.
 */
static double beyond_replayed_pace(const struct rs_judge *judge, const struct rs_trial *trial)
{
    const rs_times *starts = &judge->result->steps.starts;
    double steps = 0;
    double taken_ns = 0;
    double graph_steps = 0;
    double graph_ns = 0;
    for (size_t step = 0; step + 1 < starts->count; step++) {
        if (rs_stretch_holds(&judge->blocks, trial->stretch, starts->items[step] / 2 + starts->items[step + 1] / 2)) {
            double area_ns = rs_taper_area(judge->replay.taper, starts->items[step], starts->items[step + 1]);
            steps++;
            taken_ns += step_length(starts, step);
            graph_steps += area_ns / fmax(step_length(starts, step), 1);
            graph_ns += area_ns;
        }
    }
    if (2 * graph_steps < 1) {
        return NAN;
    }
    double pace_ns = (graph_ns - gain_of(judge, trial, true)) / graph_steps;
    return (1 - steps * pace_ns / taken_ns) * rs_blocks_ns(&judge->blocks, trial->stretch);
}

static double replay_trial(struct rs_judge *judge, const struct rs_trial *trial)
{
    rs_replay_run(&judge->replay);
    double scaled_ns = gain_of(judge, trial, trial->coverage.is_tapered) / trial->coverage.share;
    double paced_ns = trial->is_random ? beyond_replayed_pace(judge, trial) : NAN;
    /* Far more than either other measure would be a stall of the whole job, outside the graph. */
    return isnan(paced_ns) ? scaled_ns : fmin(paced_ns, 2 * fmax(scaled_ns, trial->excess_ns));
}

struct rs_price rs_judge_price(struct rs_judge *judge, struct rs_trial trial)
{
    bool is_replayed = trial.coverage.share > 0;
    double lost_ns = is_replayed ? replay_trial(judge, &trial) : trial.excess_ns;
    /* Overlap can mislead the replay either way, but not the pace of the steps. */
    struct bounds bounds = bounds_by_pace(judge, trial.stretch);
    lost_ns = fmax(fmin(fmax(lost_ns, fmin(bounds.least_ns, trial.excess_ns)), bounds.most_ns), trial.least_ns);
    lost_ns = fmin(lost_ns, RS_MOST_LOSS * (double)judge->result->judged_ns - judge->lost_ns);
    return (struct rs_price){fmax(lost_ns, 0), trial.stretch, is_replayed};
}

double rs_judge_weigh(const struct rs_judge *judge, double lost_ns, struct rs_stretch stretch)
{
    const struct rs_step_blocks *blocks = &judge->blocks;
    double span_ns = (double)judge->result->judged_ns;
    if (stretch.end == blocks->count && (double)rs_stretch_length(stretch) >= RS_LASTING_STEPS) {
        span_ns *= rs_blocks_ns(blocks, stretch) / rs_blocks_ns(blocks, rs_all_blocks(blocks));
    }
    double least_ns = rs_judge_has_steps(judge) ? 0 : RS_LEAST_LOSS_NS;
    return lost_ns > least_ns ? lost_ns / fmax(judge->min_loss * (span_ns - lost_ns), 1) : 0;
}

void rs_judge_accept(struct rs_judge *judge, struct rs_price price)
{
    if (price.is_replayed) {
        rs_replay_keep(&judge->replay);
    }
    for (size_t block = price.stretch.first; block < price.stretch.end; block++) {
        judge->lost_by_block[block] += (float)(price.lost_ns / (double)rs_stretch_length(price.stretch));
    }
    judge->lost_ns += price.lost_ns;
}
