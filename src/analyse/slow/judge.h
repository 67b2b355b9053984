/* The search for causes in a summary. Each cause has a file, and they share this. */
#pragma once

#include "analyse/slow/blocks.h"
#include "analyse/slow/replay.h"
#include "analyse/slow/roles.h"
#include "analyse/slow/thresholds.h"

struct rs_judge {
    const struct rs_summary *summary;
    struct rs_step_blocks blocks;
    struct rs_roles roles;
    struct rs_replay replay;
    float *charges;   /* by slot and block */
    bool *named;      /* by slot: a finding explains its lateness */
    bool has_stopped; /* the job hung or failed */
    double min_loss;
    double lost_ns;                     /* by the causes found so far */
    float lost_by_block[RS_MAX_BLOCKS]; /* each cause spread evenly over its stretch */
    rs_findings *findings;
    struct rs_slow_result *result;
};

/* What a cause costs over the whole trace. */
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
void rs_doubt_network(struct rs_judge *judge);
void rs_find_slow_stages(struct rs_judge *judge);
void rs_find_slow_replicas(struct rs_judge *judge);
void rs_find_rotating(struct rs_judge *judge);

/* Inferred steps that cover little of the time are one role's, or a pattern that came about by chance. */
static inline bool rs_judge_has_steps(const struct rs_judge *judge)
{
    const struct rs_slow_result *result = judge->result;
    return result->steps.are_marked ||
           2 * (double)result->steps.count * judge->blocks.step_ns > (double)result->judged_ns;
}

/* How many other ranks have its role. */
static inline size_t rs_judge_peers(const struct rs_judge *judge, int32_t slot)
{
    return judge->roles.list.items[judge->roles.of_slot[slot]].count - 1;
}

static inline float *rs_judge_charges(const struct rs_judge *judge, int32_t slot)
{
    return &judge->charges[(size_t)slot * judge->blocks.count];
}

/* A rank's own time in a stretch. */
double rs_judge_own_ns(const struct rs_judge *judge, int32_t slot, struct rs_stretch stretch);
/* The earliest end of any rank's record, on the common clock. */
int64_t rs_judge_earliest_end(const struct rs_judge *judge);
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

/* Text that begins a sentence, interned. */
const char *rs_capitalised(const char *text);
