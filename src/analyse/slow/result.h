/* What the analysis of a job's pace gives besides its findings. */
#pragma once

#include "analyse/finding.h"

#define RS_MAX_DELAYS 6

typedef RS_VEC(int64_t) rs_times;

/* Where time went. What the three parts leave of the total is unknown. */
struct rs_budget {
    int64_t total_ns;
    int64_t work_ns; /* outside operations, or with operations running behind it */
    int64_t transfer_ns;
    int64_t waiting_ns;
};

static inline int64_t rs_budget_unknown(const struct rs_budget *budget)
{
    return budget->total_ns - budget->work_ns - budget->transfer_ns - budget->waiting_ns;
}

/* A time at which a rank was awaited, on its own clock. */
struct rs_delay {
    int64_t arrived_ns;
    float charge_ns; /* its peers waited for it at least this long before it arrived; 0 if it is unused */
    float own_ns;    /* it lost that time somewhere in this much work before it arrived */
};

/* Symbol, and why a rank stands so. */
#define RS_STANDINGS(X)                                                                          \
    X(CHEAP, "not named: that costs the job less than --min-loss")                               \
    X(CHANCE, "not named: other ranks vary as much")                                             \
    X(TURNS, "not named: other ranks take turns with it")                                        \
    X(TOGETHER, "not named: other ranks paused at the same time")                                \
    X(VICTIM, "not named: it is late because it waits for a slower rank or transfer")            \
    X(THIN, "suspect: costly, but chance could explain it")                                      \
    X(ONCE, "suspect: costly, but it happened once")                                             \
    X(MARGINAL, "suspect: beyond chance, but sound GPUs can differ by nearly as much")           \
    X(ABSORBED, "suspect: far slower than its peers, but the records do not show what it costs") \
    X(CULPRIT, "named: beyond chance, recurring and costly")

#define RS_DECLARE_STANDING(symbol, text) RS_STANDING_##symbol,
enum rs_standing {
    RS_STANDINGS(RS_DECLARE_STANDING)
};

static inline bool rs_standing_is_suspect(enum rs_standing standing)
{
    return standing >= RS_STANDING_THIN && standing < RS_STANDING_CULPRIT;
}

/* One of the ranks that were awaited most. Every culprit and suspect is one. */
struct rs_awaited_rank {
    int32_t rank; /* global */
    enum rs_standing standing;
    double charge_ns;
    double lost_ns;                        /* with the ranks that it was judged with; NaN if it was not priced */
    double sigmas;                         /* its charge over what chance gives */
    struct rs_delay delays[RS_MAX_DELAYS]; /* costliest first */
};

struct rs_steps {
    rs_times starts; /* on the common clock; each step ends where the next begins */
    int64_t count;   /* 0 if the job has none */
    int64_t median_ns;
    bool are_marked;
};

struct rs_slow_rank {
    int32_t rank; /* global */
    int32_t role; /* its pipeline stage, from 0; ranks with the same one do the same work */
};

struct rs_slow_result {
    double slowdown;      /* the time taken over the time it would have taken without the findings; 1 if none */
    const char *unjudged; /* why the job cannot be called healthy, or NULL */
    const char *advice;   /* what would settle that */
    int64_t link_lost_ns; /* the price of the slow links, which `slowdown` counts; 0 if too small to matter */
    int64_t judged_ns;    /* the job's wall time, without warm-up */
    int64_t warm_up_ns;
    struct rs_budget budget; /* summed over the ranks */
    struct rs_steps steps;
    RS_VEC(struct rs_awaited_rank) awaited; /* most charged first */
    double needed_sigmas;

    RS_VEC(struct rs_slow_rank) ranks; /* by slot */
    int32_t role_count;
    /* cost_ns[slot * bin_count + bin]: how long the rank kept others waiting. */
    float *cost_ns;
    size_t bin_count;
    int64_t first_ns; /* where the first bin begins, on the common clock */
    int64_t bin_ns;
};
