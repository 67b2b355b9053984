#include "analyse/slow/taper.h"

#include "analyse/robust.h"

#include <math.h>

/* The median of the steps that the span touches, or 0. */
static double step_within(const rs_times *starts, struct rs_span span)
{
    RS_VEC(double) lengths = {0};
    for (size_t i = 1; i < starts->count; i++) {
        if (starts->items[i] > span.first_ns && starts->items[i - 1] < span.last_ns) {
            RS_VEC_PUSH(&lengths, (double)starts->items[i] - (double)starts->items[i - 1]);
        }
    }
    double step_ns = lengths.count > 0 ? rs_median(lengths.items, lengths.count) : 0;
    RS_VEC_FREE(&lengths);
    return step_ns;
}

struct rs_taper rs_taper_of(const struct rs_summary *summary, const struct rs_graph *graph,
                            const struct rs_steps *steps)
{
    struct rs_taper taper = {graph->span, step_within(&steps->starts, graph->span)};
    double spare_ns = (double)graph->span.last_ns - (double)graph->span.first_ns - 2 * taper.step_ns;
    if (graph->ops == summary->ops || taper.step_ns <= 0 || spare_ns < 0) {
        return (struct rs_taper){0};
    }
    /* A replay begins with no rank ahead of another, so its first step is unlike the rest. */
    taper.span.first_ns += (int64_t)fmin(spare_ns, taper.step_ns);
    return taper;
}

static double area_before(struct rs_taper taper, int64_t ns)
{
    double length = ((double)taper.span.last_ns - (double)taper.span.first_ns) / taper.step_ns;
    double at = fmax(0, fmin(((double)ns - (double)taper.span.first_ns) / taper.step_ns, length));
    double rising = fmin(at, 1);
    double falling = fmax(at - (length - 1), 0);
    return taper.step_ns * (at - rising + (rising * rising - falling * falling) / 2);
}

double rs_taper_area(struct rs_taper taper, int64_t from_ns, int64_t to_ns)
{
    return taper.step_ns > 0 ? area_before(taper, to_ns) - area_before(taper, from_ns) : 0;
}
