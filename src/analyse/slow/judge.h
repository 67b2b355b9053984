/* The search for causes in a summary. Each cause has a file, and they share this. */
#pragma once

#include "analyse/slow/blocks.h"
#include "analyse/slow/replay.h"
#include "analyse/slow/roles.h"
#include "analyse/slow/thresholds.h"

/* No cause accounts for all of a job's time. A price that reaches this share of it gives no slowdown. */
#define RS_MOST_LOSS 0.999

struct rs_judge {
    const struct rs_summary *summary;
    struct rs_blocks blocks;
    struct rs_roles roles;
    struct rs_replay replay;
    float *charges; /* by slot and block */
    bool *named;    /* by slot: a finding explains its lateness */
    double min_loss;
    double lost_ns;            /* by the causes found so far */
    double lost_throughout_ns; /* by those that were there from the start */
    rs_findings *findings;
    struct rs_slow_result *result;
};

/* What the graph holds of a loss. */
struct rs_covered {
    double share;    /* 0 if it is too little */
    bool is_tapered; /* so the gains must be too */
};

/* What a trial would gain over the whole trace. */
struct rs_price {
    double lost_ns;
    struct rs_stretch stretch;
    bool is_replayed; /* otherwise it is only the time that was removed */
};

/* A rank that is alone in its stage has no peers, so it is charged for pauses against its own other steps. */
void rs_charge_lone_ranks(struct rs_judge *judge);
void rs_find_late_ranks(struct rs_judge *judge);
void rs_find_uneven_load(struct rs_judge *judge);
void rs_find_slow_links(struct rs_judge *judge);
void rs_find_slow_transfers(struct rs_judge *judge);
void rs_find_slow_stages(struct rs_judge *judge);
void rs_find_rotating(struct rs_judge *judge);

/* Inferred steps that cover little of the time are one role's, or a pattern that came about by chance. */
static inline bool rs_judge_has_steps(const struct rs_judge *judge)
{
    const struct rs_slow_result *result = judge->result;
    return result->steps.are_marked ||
           2 * (double)result->steps.count * judge->blocks.step_ns > (double)result->judged_ns;
}

static inline float *rs_judge_charges(const struct rs_judge *judge, int32_t slot)
{
    return &judge->charges[(size_t)slot * judge->blocks.count];
}

/* For a loss over a stretch: an even one, or by block if there are weights. */
struct rs_covered rs_judge_coverage(const struct rs_judge *judge, struct rs_stretch stretch, const float *weights);
/*
 * Prices the replay's trial by the gain of the ranks flagged in `slots` (NULL means all), at that quantile of them.
 * Without coverage, `removed_ns` stands for the price.
 */
struct rs_price rs_judge_price(struct rs_judge *judge, struct rs_stretch stretch, struct rs_covered coverage,
                               double removed_ns, const bool *slots, double quantile);
/* How much longer the stretch took than at the pace outside it, and the doubt in that. False if that is unknown. */
bool rs_judge_growth(const struct rs_judge *judge, struct rs_stretch stretch, double *grown_ns, double *doubt_ns);
/* Where the first rank's record to end does, on the common clock. */
int64_t rs_judge_earliest_end(const struct rs_judge *judge);
/* A price in units of the least loss: over the time since it began if it still goes on, and otherwise over all. */
double rs_judge_weigh(const struct rs_judge *judge, struct rs_price price);
/* Keeps the trial, and counts its price. */
void rs_judge_accept(struct rs_judge *judge, struct rs_price price);
/* Adds a finding with its price, onset and end, and the ranks flagged in `slots`, which may be NULL. */
struct rs_finding *rs_judge_report(struct rs_judge *judge, enum rs_finding_kind kind, struct rs_price price,
                                   const bool *slots);
/* Rules out healthy. The first reason stands. */
void rs_judge_doubt(struct rs_judge *judge, const char *reason, const char *advice);
/* An amount over a stretch, as one for each step. */
int64_t rs_judge_per_step(const struct rs_judge *judge, double ns, struct rs_stretch stretch);
/* What to call blocks. */
const char *rs_judge_block_name(const struct rs_judge *judge);
/* The host of all the flagged slots, or NULL. */
const char *rs_judge_common_host(const struct rs_judge *judge, const bool *slots);
/* Adds who waits for whom, from the furthest victims back to the flagged slots. */
void rs_judge_add_chain(const struct rs_judge *judge, struct rs_finding *finding, const bool *slots);

/* Whose own time a node's is set beside. */
enum rs_peers {
    RS_PEERS_NEAREST, /* the usual one of its group, or else of its role */
    RS_PEERS_MEAN,    /* the mean of its role */
};

/* The own time that sound ranks had at the same point of the program. Each is NaN if it is unknown. */
struct rs_usual {
    float ns;      /* as far as it showed */
    float most_ns; /* with all the time before it in which they were blocked, and may have worked unseen */
};

/*
 * By node, for the ranks flagged in `slots`, which are then not sound (NULL means all, and all are sound). A trial must
 * have begun. The caller frees it.
 */
struct rs_usual *rs_usual_own_times(const struct rs_judge *judge, const bool *slots, enum rs_peers peers);

/* Text that begins a sentence, interned. */
const char *rs_capitalised(const char *text);
