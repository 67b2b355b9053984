/* What a cause costs: the replay's gain, scaled to the whole trace and checked against the pace of the steps. */
#pragma once

#include "analyse/slow/judge.h"

/* How much of a loss the graph holds. */
struct rs_covered {
    double share; /* 0 if it is too little */
    double untapered_share;
    bool is_tapered; /* so the gains must be too */
};

/* A cause that has been taken out of the replay's trial. */
struct rs_trial {
    struct rs_stretch stretch;
    struct rs_covered coverage;
    double excess_ns;  /* the time that it added, which stands for the price if the graph holds too little */
    const bool *slots; /* whose gains count; NULL for all */
    bool is_theirs;    /* so the greatest of those gains counts, and not the median */
    bool is_random;    /* it differs from step to step, so the graph's steps are no fair sample */
    double least_ns;   /* that it is known to have cost */
};

/* For a loss over a stretch: an even one, or by block if there are weights. */
struct rs_covered rs_judge_coverage(const struct rs_judge *judge, struct rs_stretch stretch, const float *weights);
struct rs_price rs_judge_price(struct rs_judge *judge, struct rs_trial trial);
/* A loss in units of --min-loss: over the time since it began if it still goes on, and otherwise over all. */
double rs_judge_weigh(const struct rs_judge *judge, double lost_ns, struct rs_stretch stretch);
/* Keeps the trial, and counts its price. */
void rs_judge_accept(struct rs_judge *judge, struct rs_price price);
