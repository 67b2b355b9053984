#include "analyse/cause/comparison.h"

#include "analyse/robust.h"
#include "base/intern.h"
#include "base/units.h"

#include <math.h>

double rs_view_overlap(const struct rs_view *view, int64_t start_ns, int64_t end_ns)
{
    int64_t from_ns = RS_MAX(start_ns, view->span.first_ns);
    int64_t to_ns = end_ns == RS_NO_TIME ? view->span.last_ns : RS_MIN(end_ns, view->span.last_ns);
    return start_ns != RS_NO_TIME && from_ns < to_ns ? (double)((uint64_t)to_ns - (uint64_t)from_ns) : 0;
}

double rs_views_ns(const rs_views *views)
{
    double ns = 0;
    RS_VEC_FOR (view, views) {
        ns += rs_view_ns(view);
    }
    return ns;
}

/* One loader may wrap another, so an activity inside the one before it is not counted again. */
double rs_activity_share(const struct rs_view *view, int kind)
{
    double ns = 0;
    struct rs_span last = RS_NO_SPAN;
    RS_VEC_FOR (activity, &view->rank->activities) {
        bool is_inside = activity->start_ns >= last.first_ns && activity->start_ns < last.last_ns;
        if (activity->kind == kind && !is_inside) {
            ns += rs_view_overlap(view, activity->start_ns, activity->end_ns);
            last = (struct rs_span){activity->start_ns, activity->end_ns};
        }
    }
    return fmin(ns / rs_view_ns(view), 1);
}

double rs_counter_share(const struct rs_view *view, int metric)
{
    double ns = 0;
    RS_VEC_FOR (counter, &view->rank->counters) {
        if (counter->metric == metric && counter->value > 0 && counter->end_ns > counter->start_ns) {
            ns += (double)counter->value * rs_view_overlap(view, counter->start_ns, counter->end_ns) /
                  ((double)counter->end_ns - (double)counter->start_ns);
        }
    }
    return ns / rs_view_ns(view);
}

struct rs_contrast rs_comparison_measure(const struct rs_comparison *comparison, rs_measure *measure, int what)
{
    const double lower_quartile = 0.25;
    struct rs_contrast contrast = {0};
    RS_VEC_FOR (view, &comparison->subjects) {
        contrast.subject += measure(view, what) * rs_view_ns(view);
    }
    contrast.subject /= rs_views_ns(&comparison->subjects);
    /* Negated, so that the quantiles round against the subject. */
    RS_VEC(double) values = {0};
    RS_VEC_FOR (view, &comparison->peers) {
        RS_VEC_PUSH(&values, -measure(view, what));
    }
    contrast.usual = fabs(rs_median(values.items, values.count));
    contrast.high = fabs(rs_quantile(values.items, values.count, lower_quartile));
    RS_VEC_FREE(&values);
    return contrast;
}

const char *rs_comparison_show_time(const struct rs_comparison *comparison, double share)
{
    double ns = fmin(share * rs_views_ns(&comparison->subjects) / fmax(comparison->steps, 1), (double)RS_MAX_TIME);
    return rs_intern_format("%s %s", rs_show_duration((int64_t)ns).text, comparison->steps > 0 ? "a step" : "in all");
}

void rs_comparison_free(struct rs_comparison *comparison)
{
    RS_VEC_FREE(&comparison->subjects);
    RS_VEC_FREE(&comparison->peers);
}
