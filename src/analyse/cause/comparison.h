/* What is compared to find a cause: some ranks at some times, against others. */
#pragma once

#include "model/job.h"

/* One rank over a time on its own clock. */
struct rs_view {
    const struct rs_rank *rank;
    struct rs_span span;
};

typedef RS_VEC(struct rs_view) rs_views;

struct rs_comparison {
    rs_views subjects; /* never empty */
    rs_views peers;
    double lost_share; /* of the subjects' time */
    double steps;      /* in the subjects' time; 0 if the job has none */
    bool is_on_host;   /* the loss is known to come before the enqueue */
    bool is_on_device; /* or after it */
    bool gpu_is_idle;  /* a profile shows the subject's GPU to be idle for that time */
    const char *who;   /* "rank 3", as the subject of a sentence */
};

/* Of a view's time, the share that something took. `what` is the measure's own. */
typedef double rs_measure(const struct rs_view *view, int what);

/* A measure on both sides. */
struct rs_contrast {
    double subject;
    double usual; /* the peers' median */
    double high;  /* their upper quartile */
};

struct rs_contrast rs_comparison_measure(const struct rs_comparison *comparison, rs_measure *measure, int what);
/* Measures for an enum rs_activity_kind, and for an enum rs_metric that is an amount of nanoseconds. */
double rs_activity_share(const struct rs_view *view, int kind);
double rs_counter_share(const struct rs_view *view, int metric);

/* "812 ms a step" or "4.00 s in all", for a share of the subjects' time. Interned. */
const char *rs_comparison_show_time(const struct rs_comparison *comparison, double share);
void rs_comparison_free(struct rs_comparison *comparison);

double rs_views_ns(const rs_views *views);
/* How much of the time between two moments lies in the view. A missing end goes on for ever. */
double rs_view_overlap(const struct rs_view *view, int64_t start_ns, int64_t end_ns);

static inline double rs_view_ns(const struct rs_view *view)
{
    return RS_MAX((double)view->span.last_ns - (double)view->span.first_ns, 1);
}

static inline bool rs_view_has(const struct rs_view *view, int64_t ns)
{
    return ns != RS_NO_TIME && ns >= view->span.first_ns && ns <= view->span.last_ns;
}
