/* Finds what makes a job slow, and what it costs. A long trace is fed in windows, and memory does not grow with it. */
#pragma once

#include "analyse/finding.h"
#include "analyse/match.h"

#define RS_DEFAULT_MIN_LOSS 0.03

struct rs_slow;

typedef RS_VEC(int64_t) rs_times;

struct rs_slow_rank {
    int32_t rank; /* global */
    int32_t role; /* from 0, in pipeline order; ranks with the same one do the same work */
};

struct rs_slow_result {
    double slowdown;      /* the time taken over the time it would have taken without the findings; 1 if none */
    const char *unjudged; /* why there was too little to judge by, or NULL */
    RS_VEC(struct rs_note) notes;
    int64_t link_lost_ns; /* the price of the slow links, which `slowdown` counts; 0 if too small to matter */
    int64_t judged_ns;    /* the job's wall time, without connection set-up */

    RS_VEC(struct rs_slow_rank) ranks; /* ascending */
    int32_t role_count;
    /* cost_ns[place in `ranks` * bin_count + bin]: how much longer than its peers the rank spent by itself. */
    float *cost_ns;
    size_t bin_count;
    int64_t first_ns; /* where the first bin begins, on the common clock */
    int64_t bin_ns;
    rs_times step_starts; /* on the common clock; each step ends where the next begins */
};

/* `min_loss` is the least share of the job's time that a finding must cost. */
struct rs_slow *rs_slow_new(double min_loss);
/*
 * Windows come in order of time and have the same ranks and communicators. Nothing of one is used after this returns.
 * `link_excess_ns` is NULL, or says for each group how much of its transfer is owed to links known to be slow.
 */
void rs_slow_add(struct rs_slow *slow, const struct rs_match *match, const int64_t *link_excess_ns);
/* Appends the findings, costliest first, and fills in `result`. Call it once. */
void rs_slow_finish(struct rs_slow *slow, rs_findings *findings, struct rs_slow_result *result);
void rs_slow_free(struct rs_slow *slow);
void rs_slow_result_free(struct rs_slow_result *result);
