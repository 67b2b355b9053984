#include "analyse/slow/judge.h"

#include "base/intern.h"
#include "base/units.h"

#include <ctype.h>
#include <math.h>

double rs_judge_own_ns(const struct rs_judge *judge, int32_t slot, struct rs_stretch stretch)
{
    struct rs_stretch bins = {judge->blocks.first_bins[stretch.first], judge->blocks.first_bins[stretch.end]};
    return rs_stretch_sum(rs_rank_row(judge->summary, (size_t)slot, RS_ROW_OWN), bins);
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

struct rs_finding *rs_judge_report(struct rs_judge *judge, enum rs_finding_kind kind, struct rs_price price,
                                   const bool *slots)
{
    const struct rs_step_blocks *blocks = &judge->blocks;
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
