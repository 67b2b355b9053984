/* Pairs the anchors of two lists in order, given how their clocks differ. Members of a collective end together. */
#pragma once

#include "analyse/align/items.h"
#include "analyse/align/thresholds.h"

/* What to add to a time of the second list to get the first's. */
struct rs_shift {
    int64_t ns;
    double drift; /* since `origin_ns` */
    int64_t origin_ns;
};

/* Places among the two lists' items. */
struct rs_pair {
    uint32_t first;
    uint32_t second;
};

typedef RS_VEC(struct rs_pair) rs_pairs;

struct rs_fit {
    struct rs_shift shift;
    rs_pairs pairs;
    double score;        /* the sum of the pairs' closeness */
    int64_t error_ns;    /* the median difference of their ends */
    int64_t transfer_ns; /* the median of their shorter durations */
    size_t possible;     /* the pairs that there could be, in the time that both lists cover */
};

/* Pairs only those that were running at one instant. */
struct rs_fit rs_fit_overlapping(const struct rs_list *first, const struct rs_list *second, int64_t shift_ns);
/* Starts from a rough shift and improves on it. */
struct rs_fit rs_fit_from(const struct rs_list *first, const struct rs_list *second, int64_t shift_ns);
void rs_fit_free(struct rs_fit *fit);

/* The logarithm of how much nearer two ends are than chance would put them. */
double rs_closeness(int64_t error_ns, int64_t pace_ns);

static inline double rs_fit_share(const struct rs_fit *fit)
{
    return fit->pairs.count > 0 ? (double)fit->pairs.count / (double)RS_MAX(fit->possible, fit->pairs.count) : 0;
}
