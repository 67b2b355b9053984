#include "analyse/slow/inquiry.h"

#include "analyse/robust.h"
#include "base/intern.h"
#include "base/units.h"

#include <ctype.h>
#include <math.h>

#define UNSPREAD_STEPS 0.5
/* No cause accounts for all of a job's time. */
#define MAX_LOSS 0.999
#define PACE_ERRORS 2.0
#define EDGE_BLOCKS 2
#define EDGE_ONE_IN 16

struct rs_growth rs_inquiry_growth(const struct rs_inquiry *inquiry, struct rs_stretch stretch)
{
    const rs_times *steps = &inquiry->result->step_starts;
    double before[RS_MAX_BLOCKS];
    size_t count = 0;
    size_t step = 1;
    for (; step < steps->count && steps->items[step] < inquiry->blocks->starts[stretch.first]; step++) {
        before[count++ % RS_MAX_BLOCKS] = (double)steps->items[step] - (double)steps->items[step - 1];
    }
    size_t first = step;
    while (step + 1 < steps->count && steps->items[step + 1] < inquiry->blocks->starts[stretch.end]) {
        step++;
    }
    if (inquiry->ledger->is_undated || count < RS_MIN_RECURRENCES || step < first + RS_MIN_RECURRENCES) {
        return (struct rs_growth){0, INFINITY};
    }
    count = RS_MIN(count, RS_MAX_BLOCKS);
    double usual = rs_median(before, count);
    double doubt = PACE_ERRORS * rs_spread(before, count, usual) / sqrt((double)count);
    double during = ((double)steps->items[step] - (double)steps->items[first]) / (double)(step - first);
    double span = (double)(inquiry->blocks->starts[stretch.end] - inquiry->blocks->starts[stretch.first]);
    double explained = 0;
    for (size_t block = RS_MAX(stretch.first, EDGE_BLOCKS + 1) - EDGE_BLOCKS;
         block < RS_MIN(stretch.first + EDGE_BLOCKS + 1, stretch.end); block++) {
        explained += inquiry->lost_from[block];
    }
    return (struct rs_growth){(during - usual - doubt) / during * span - explained,
                              (during - usual + doubt) / during * span - explained};
}

double rs_inquiry_price(struct rs_inquiry *inquiry, struct rs_stretch stretch, double excess_ns)
{
    const struct rs_blocks *blocks = inquiry->blocks;
    double lost_ns = excess_ns;
    if (rs_inquiry_can_replay(inquiry)) {
        bool whole = (int64_t)inquiry->dag->ops == inquiry->ledger->ops;
        double coverage = whole ? 1 : rs_pricer_coverage(&inquiry->pricer, stretch);
        double gain_ns = rs_pricer_replay(&inquiry->pricer);
        double steps =
            coverage * (double)(blocks->starts[stretch.end] - blocks->starts[stretch.first]) / fmax(blocks->step_ns, 1);
        /* Where a window ends, the delays of its last half step have not yet reached the other ranks. */
        coverage *= whole ? 1 : 1 - UNSPREAD_STEPS / fmax(steps, 1);
        lost_ns = whole || steps >= 1 ? gain_ns / coverage : excess_ns;
    }
    /* A cause cannot have cost more than the steps grew, whatever the replay makes of hidden work. */
    lost_ns = fmin(lost_ns, rs_inquiry_growth(inquiry, stretch).most_ns);
    return rs_inquiry_bound(inquiry, lost_ns);
}

double rs_inquiry_bound(const struct rs_inquiry *inquiry, double lost_ns)
{
    return fmax(0, fmin(lost_ns, MAX_LOSS * (double)inquiry->ledger->judged_ns - inquiry->lost_ns));
}

bool rs_inquiry_matters(const struct rs_inquiry *inquiry, struct rs_stretch stretch, double lost_ns)
{
    const struct rs_blocks *blocks = inquiry->blocks;
    double span_ns = (double)inquiry->ledger->judged_ns;
    if (stretch.end == blocks->count) {
        span_ns *= (double)(blocks->starts[stretch.end] - blocks->starts[stretch.first]) /
                   (double)(blocks->starts[stretch.end] - blocks->starts[0]);
    }
    return lost_ns > 0 && lost_ns >= inquiry->min_loss * (span_ns - lost_ns);
}

bool rs_inquiry_settle(struct rs_inquiry *inquiry, struct rs_stretch stretch, double lost_ns)
{
    bool matters = rs_inquiry_matters(inquiry, stretch, lost_ns);
    rs_pricer_settle(&inquiry->pricer, matters);
    inquiry->lost_ns += matters ? lost_ns : 0;
    inquiry->lost_from[stretch.first] += matters ? lost_ns : 0;
    return matters;
}

struct rs_stretch rs_inquiry_widen(const struct rs_inquiry *inquiry, struct rs_stretch stretch)
{
    size_t count = inquiry->blocks->count;
    size_t edge = RS_MAX(EDGE_BLOCKS, count / EDGE_ONE_IN);
    return (struct rs_stretch){stretch.first < edge ? 0 : stretch.first,
                               count - stretch.end <= edge ? count : stretch.end};
}

struct rs_finding *rs_inquiry_report(struct rs_inquiry *inquiry, enum rs_finding_kind kind, struct rs_stretch stretch,
                                     double lost_ns)
{
    const struct rs_blocks *blocks = inquiry->blocks;
    struct rs_finding *finding = rs_findings_add(inquiry->findings, kind);
    finding->lost_ns = (int64_t)lost_ns;
    if (stretch.first > 0 && !inquiry->ledger->is_undated) {
        finding->onset_ns = blocks->starts[stretch.first];
    }
    if (stretch.end < blocks->count && !inquiry->ledger->is_undated) {
        rs_finding_add_int(finding, "ended_ns", blocks->starts[stretch.end]);
        rs_finding_add_reason(finding, "It was over by %s.", rs_show_time(blocks->starts[stretch.end]).text);
    }
    if (blocks->step_ns > 0 && !inquiry->ledger->is_undated) {
        rs_finding_add_int(finding, "step_ns", (int64_t)blocks->step_ns);
    }
    rs_finding_add_text(finding, "priced_by", rs_inquiry_can_replay(inquiry) ? "replay" : "excess");
    return finding;
}

void rs_inquiry_add_slot(const struct rs_inquiry *inquiry, struct rs_finding *finding, int32_t slot)
{
    if (inquiry->ledger->ranks.items[slot].rank != RS_UNKNOWN) {
        rs_finding_add_rank(finding, inquiry->ledger->ranks.items[slot].rank);
    }
}

double rs_inquiry_block_ns(const struct rs_inquiry *inquiry)
{
    const struct rs_blocks *blocks = inquiry->blocks;
    return inquiry->ledger->is_undated ? (double)inquiry->ledger->judged_ns / (double)blocks->count
                                       : blocks->typical_ns;
}

const char *rs_inquiry_block_name(const struct rs_inquiry *inquiry)
{
    const struct rs_blocks *blocks = inquiry->blocks;
    return blocks->step_ns > 0 && round(blocks->typical_ns / blocks->step_ns) == 1 ? "steps" : "parts of the trace";
}

int64_t rs_inquiry_per_step(const struct rs_inquiry *inquiry, double per_block_ns)
{
    const struct rs_blocks *blocks = inquiry->blocks;
    double ns = blocks->step_ns > 0 ? per_block_ns / round(blocks->typical_ns / blocks->step_ns) : per_block_ns;
    return (int64_t)fmax(0, fmin(ns, (double)RS_MAX_TIME));
}

const char *rs_inquiry_common_host(const struct rs_inquiry *inquiry, const int32_t *slots, size_t count)
{
    const char *host = inquiry->ledger->ranks.items[slots[0]].host;
    for (size_t i = 1; i < count; i++) {
        if (inquiry->ledger->ranks.items[slots[i]].host != host) {
            return NULL;
        }
    }
    return host;
}

const char *rs_capitalised(const char *text)
{
    return text[0] == '\0' ? text : rs_intern_format("%c%s", toupper((unsigned char)text[0]), text + 1);
}
