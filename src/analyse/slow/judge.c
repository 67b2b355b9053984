#include "analyse/slow/judge.h"

#include "analyse/robust.h"
#include "base/intern.h"
#include "base/units.h"

#include <ctype.h>
#include <math.h>

#define PACE_ERRORS 2.0
/* A loss that goes on is weighed against the time since its onset once it has lasted this many blocks. */
#define LASTING_BLOCKS 8
/* A loss is steady if most blocks have this share of the mean. */
#define STEADY_SHARE 0.5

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

/* Pauses are not: each is in the graph or it is not, and a taper would only blur that. */
static bool is_steady(const float *weights, struct rs_stretch stretch)
{
    return weights == NULL ||
           rs_stretch_quantile(weights, stretch, RS_LOWER_QUARTILE) * (double)rs_stretch_length(stretch) >
               STEADY_SHARE * rs_stretch_sum(weights, stretch);
}

struct rs_covered rs_judge_coverage(const struct rs_judge *judge, struct rs_stretch stretch, const float *weights)
{
    const struct rs_graph *graph = judge->replay.graph;
    bool has_nodes = graph->ranks[judge->summary->step_slot].nodes.count > 0;
    if (!has_nodes || graph->ops == judge->summary->ops) {
        return (struct rs_covered){has_nodes};
    }
    bool is_tapered = tapered_ns(judge, stretch) > judge->replay.taper.step_ns / 2 && is_steady(weights, stretch);
    double covered = 0;
    double all = 0;
    for (size_t block = stretch.first; block < stretch.end; block++) {
        struct rs_stretch one = {block, block + 1};
        double weight = weights != NULL ? fmax(weights[block], 0) : rs_blocks_ns(&judge->blocks, one);
        covered += weight * (is_tapered ? tapered_ns : overlap_ns)(judge, one) / rs_blocks_ns(&judge->blocks, one);
        all += weight;
    }
    bool is_enough = all > 0 && overlap_ns(judge, stretch) >= (double)judge->result->steps.median_ns;
    return (struct rs_covered){is_enough ? covered / all : 0, is_tapered};
}

int64_t rs_judge_earliest_end(const struct rs_judge *judge)
{
    const struct rs_summary *summary = judge->summary;
    int64_t end_ns = summary->span.last_ns;
    for (size_t slot = 0; slot < summary->slots; slot++) {
        if (summary->ranks[slot].first_ns != RS_NO_TIME) {
            end_ns = RS_MIN(end_ns, rs_common_time(&summary->clocks[slot], summary->ranks[slot].free_ns));
        }
    }
    return end_ns;
}

bool rs_judge_growth(const struct rs_judge *judge, struct rs_stretch stretch, double *grown_ns, double *doubt_ns)
{
    const rs_times *starts = &judge->result->steps.starts;
    /* A rank is charged nothing after its record ends, though it may be as slow as ever. */
    int64_t end_ns = rs_judge_earliest_end(judge);
    RS_VEC(double) outside = {0};
    double inside_ns = 0;
    double inside = 0;
    for (size_t i = 1; !judge->summary->is_undated && i < starts->count; i++) {
        double length_ns = (double)starts->items[i] - (double)starts->items[i - 1];
        bool began = rs_stretch_holds(&judge->blocks, stretch, starts->items[i - 1]);
        bool ended = rs_stretch_holds(&judge->blocks, stretch, starts->items[i]);
        if (began || ended) {
            inside_ns += length_ns;
            inside++;
        } else if (starts->items[i - 1] >= judge->blocks.starts[0] && starts->items[i - 1] < end_ns) {
            RS_VEC_PUSH(&outside, length_ns);
        }
    }
    bool is_known = (double)outside.count >= RS_LEAST_STEPS && inside >= RS_LEAST_STEPS;
    if (is_known) {
        double usual_ns = rs_median(outside.items, outside.count);
        double spread_ns = rs_spread(outside.items, outside.count, usual_ns);
        double scale = fmax(1, rs_blocks_ns(&judge->blocks, stretch) / inside_ns);
        *grown_ns = scale * (inside_ns - inside * usual_ns);
        *doubt_ns = scale * PACE_ERRORS * spread_ns * sqrt(inside + inside * inside / (double)outside.count);
        /* If the other steps are plainly the longer, something else slowed them, and they are no baseline. */
        is_known = *grown_ns >= -PACE_ERRORS * *doubt_ns;
    }
    RS_VEC_FREE(&outside);
    return is_known;
}

static double gain_of(const struct rs_judge *judge, bool is_tapered, const bool *slots, double quantile)
{
    const double *trial = is_tapered ? judge->replay.trial.tapered_gains : judge->replay.trial.gains;
    const double *kept = is_tapered ? judge->replay.kept.tapered_gains : judge->replay.kept.gains;
    RS_VEC(double) gains = {0};
    for (size_t slot = 0; slot < judge->summary->slots; slot++) {
        if (slots == NULL || slots[slot]) {
            RS_VEC_PUSH(&gains, trial[slot] - kept[slot]);
        }
    }
    double gain_ns = rs_quantile(gains.items, gains.count, quantile);
    RS_VEC_FREE(&gains);
    return gain_ns;
}

struct rs_price rs_judge_price(struct rs_judge *judge, struct rs_stretch stretch, struct rs_covered coverage,
                               double removed_ns, const bool *slots, double quantile)
{
    double lost_ns = removed_ns;
    if (coverage.share > 0) {
        rs_replay_run(&judge->replay);
        lost_ns = gain_of(judge, coverage.is_tapered, slots, quantile) / coverage.share;
    }
    /* A cause cannot have cost more than the steps grew, whatever the replay makes of hidden work. */
    double grown_ns = 0;
    double doubt_ns = 0;
    if (rs_judge_growth(judge, stretch, &grown_ns, &doubt_ns)) {
        lost_ns = fmin(lost_ns, grown_ns + doubt_ns);
    }
    lost_ns = fmin(lost_ns, RS_MOST_LOSS * (double)judge->result->judged_ns - judge->lost_ns);
    return (struct rs_price){fmax(lost_ns, 0), stretch, coverage.share > 0};
}

double rs_judge_weigh(const struct rs_judge *judge, struct rs_price price)
{
    const struct rs_blocks *blocks = &judge->blocks;
    double span_ns = (double)judge->result->judged_ns;
    if (price.stretch.end == blocks->count && rs_stretch_length(price.stretch) >= LASTING_BLOCKS) {
        span_ns *= rs_blocks_ns(blocks, price.stretch) / rs_blocks_ns(blocks, rs_all_blocks(blocks));
    }
    double least_ns = rs_judge_has_steps(judge) ? 0 : RS_LEAST_LOSS_NS;
    return price.lost_ns > least_ns ? price.lost_ns / fmax(judge->min_loss * (span_ns - price.lost_ns), 1) : 0;
}

void rs_judge_accept(struct rs_judge *judge, struct rs_price price)
{
    if (price.is_replayed) {
        rs_replay_keep(&judge->replay);
    }
    judge->lost_ns += price.lost_ns;
    judge->lost_throughout_ns += price.stretch.first == 0 ? price.lost_ns : 0;
}

struct rs_finding *rs_judge_report(struct rs_judge *judge, enum rs_finding_kind kind, struct rs_price price,
                                   const bool *slots)
{
    const struct rs_blocks *blocks = &judge->blocks;
    bool is_dated = !judge->summary->is_undated;
    struct rs_finding *finding = rs_findings_add(judge->findings, kind);
    finding->lost_ns = (int64_t)price.lost_ns;
    if (price.stretch.first > 0 && is_dated) {
        finding->onset_ns = blocks->starts[price.stretch.first];
    }
    if (price.stretch.end < blocks->count && is_dated) {
        rs_finding_add_int(finding, "ended_ns", blocks->starts[price.stretch.end]);
        rs_finding_add_reason(finding, "It was over by %s.", rs_show_time(blocks->starts[price.stretch.end]).text);
    }
    if (judge->result->steps.count > 0 && is_dated) {
        rs_finding_add_int(finding, "step_ns", judge->result->steps.median_ns);
    }
    rs_finding_add_text(finding, "priced_by", price.is_replayed ? "replay" : "excess");
    for (size_t slot = 0; slots != NULL && slot < judge->summary->slots; slot++) {
        if (slots[slot] && judge->summary->ranks[slot].rank != RS_UNKNOWN) {
            rs_finding_add_rank(finding, judge->summary->ranks[slot].rank);
        }
    }
    return finding;
}

void rs_judge_doubt(struct rs_judge *judge, const char *reason, const char *advice)
{
    if (judge->result->unjudged == NULL) {
        judge->result->unjudged = reason;
        judge->result->advice = advice;
    }
}

int64_t rs_judge_per_step(const struct rs_judge *judge, double ns, struct rs_stretch stretch)
{
    const rs_times *starts = &judge->result->steps.starts;
    double steps = 0;
    for (size_t i = 1; i < starts->count; i++) {
        steps += rs_stretch_holds(&judge->blocks, stretch, starts->items[i - 1] / 2 + starts->items[i] / 2);
    }
    /* Inferred steps leave parts of one at the two ends. */
    steps += !judge->result->steps.are_marked && rs_stretch_length(stretch) == judge->blocks.count;
    steps = starts->count > 0 ? steps : (double)rs_stretch_length(stretch);
    return (int64_t)fmax(0, fmin(ns / fmax(steps, 1), (double)RS_MAX_TIME));
}

const char *rs_judge_block_name(const struct rs_judge *judge)
{
    return judge->result->steps.count > 0 && judge->blocks.steps_each == 1 ? "steps" : "parts of the trace";
}

const char *rs_judge_common_host(const struct rs_judge *judge, const bool *slots)
{
    const struct rs_rank_summary *first = NULL;
    for (size_t slot = 0; slot < judge->summary->slots; slot++) {
        first = first == NULL && slots[slot] ? &judge->summary->ranks[slot] : first;
        if (slots[slot] && judge->summary->ranks[slot].host != first->host) {
            return NULL;
        }
    }
    return first != NULL ? first->host : NULL;
}

const char *rs_capitalised(const char *text)
{
    return text[0] == '\0' ? text : rs_intern_format("%c%s", toupper((unsigned char)text[0]), text + 1);
}
