#include "analyse/highlight.h"

#include <math.h>

const char *rs_highlight_kind_name(enum rs_highlight_kind kind)
{
#define NAME_OF_KIND(symbol, name) name,
    static const char *const names[] = {RS_HIGHLIGHT_KINDS(NAME_OF_KIND)};
    return names[kind];
}

struct rs_span rs_span_round(int64_t at_ns, double reach_ns)
{
    if (at_ns == RS_NO_TIME) {
        return RS_NO_SPAN;
    }
    int64_t middle = RS_MAX(RS_MIN(at_ns, RS_MAX_TIME - 1), 0);
    int64_t reach = (int64_t)fmin(reach_ns, (double)RS_MAX_TIME);
    return (struct rs_span){RS_MAX(middle - reach, 0), RS_MIN(middle + reach, RS_MAX_TIME - 1)};
}

/* When the finding's first rank was furthest behind its peers; RS_NO_TIME if that is not known. */
static int64_t worst_moment(const struct rs_slow_result *pace, const struct rs_finding *finding)
{
    for (size_t row = 0; pace->cost_ns != NULL && finding->ranks.count > 0 && row < pace->ranks.count; row++) {
        if (pace->ranks.items[row].rank == finding->ranks.items[0]) {
            const float *costs = &pace->cost_ns[row * pace->bin_count];
            size_t worst = 0;
            for (size_t bin = 0; bin < pace->bin_count; bin++) {
                worst = costs[bin] > costs[worst] ? bin : worst;
            }
            return pace->first_ns + (int64_t)worst * pace->bin_ns + pace->bin_ns / 2;
        }
    }
    return RS_NO_TIME;
}

/* The start of the middle step, if there are steps: the middle of the time may be a pause with nothing to show. */
static int64_t middle_of(const struct rs_steps *steps, struct rs_span span)
{
    size_t first = 0;
    while (first < steps->starts.count && steps->starts.items[first] < span.first_ns) {
        first++;
    }
    if (first < steps->starts.count) {
        return steps->starts.items[(first + steps->starts.count) / 2];
    }
    return rs_span_is_empty(span) ? RS_NO_TIME : span.first_ns / 2 + span.last_ns / 2;
}

static struct rs_highlight highlight_of(const struct rs_diagnosis *diagnosis, const struct rs_finding *finding,
                                        struct rs_span span)
{
    if (rs_finding_verdict(finding->kind) > RS_VERDICT_SLOW) {
        int64_t at_ns = finding->onset_ns != RS_NO_TIME ? finding->onset_ns : span.last_ns;
        return (struct rs_highlight){finding, RS_HIGHLIGHT_STALL, at_ns};
    }
    int64_t worst_ns = finding->kind == RS_FINDING_LATE_RANK ? worst_moment(&diagnosis->pace, finding) : RS_NO_TIME;
    if (worst_ns != RS_NO_TIME) {
        return (struct rs_highlight){finding, RS_HIGHLIGHT_WORST, worst_ns};
    }
    span.first_ns = RS_MAX(span.first_ns, finding->onset_ns);
    return (struct rs_highlight){finding, RS_HIGHLIGHT_MIDDLE, middle_of(&diagnosis->pace.steps, span)};
}

rs_highlights rs_highlights_choose(const struct rs_diagnosis *diagnosis, struct rs_span span)
{
    rs_highlights highlights = {0};
    RS_VEC_FOR (finding, &diagnosis->findings) {
        RS_VEC_PUSH(&highlights, highlight_of(diagnosis, finding, span));
    }
    RS_VEC_FOR (finding, &diagnosis->findings) {
        if (rs_finding_verdict(finding->kind) == RS_VERDICT_SLOW && finding->onset_ns != RS_NO_TIME) {
            RS_VEC_PUSH(&highlights, (struct rs_highlight){finding, RS_HIGHLIGHT_ONSET, finding->onset_ns});
        }
    }
    if (highlights.count == 0) {
        RS_VEC_PUSH(&highlights,
                    (struct rs_highlight){NULL, RS_HIGHLIGHT_MIDDLE, middle_of(&diagnosis->pace.steps, span)});
    }
    return highlights;
}
