/* The search for causes, once every window is in. Each cause has a file, and they share this. */
#pragma once

#include "analyse/slow/pricer.h"
#include "analyse/slow/slow.h"

/* With fewer blocks than this, nothing can be said to recur. */
#define RS_MIN_RECURRENCES 3

struct rs_inquiry {
    const struct rs_ledger *ledger;
    const struct rs_dag *dag; /* empty if the input allows no replay */
    const struct rs_blocks *blocks;
    struct rs_pricer pricer;
    double min_loss;
    rs_findings *findings;
    struct rs_slow_result *result;
    bool *suspected;                 /* by slot: it is surely slower than its peers, whether or not that is costly */
    double lost_ns;                  /* by the causes found so far */
    double lost_from[RS_MAX_BLOCKS]; /* the same, by the block in which they began */
};

void rs_find_late_ranks(struct rs_inquiry *inquiry);
/* Gives whether it found any. */
bool rs_find_slow_transfers(struct rs_inquiry *inquiry, bool only_collectives);
void rs_find_slow_stages(struct rs_inquiry *inquiry);
void rs_find_rotating(struct rs_inquiry *inquiry);

static inline bool rs_inquiry_can_replay(const struct rs_inquiry *inquiry)
{
    return inquiry->dag->nodes.count > 0;
}

/*
 * How much longer a stretch took than it would have at the pace before it, less what causes that began with it explain.
 * Unbounded if it has no such past.
 */
struct rs_growth {
    double least_ns;
    double most_ns;
};

struct rs_growth rs_inquiry_growth(const struct rs_inquiry *inquiry, struct rs_stretch stretch);
/*
 * Prices the pricer's trial, whose changes lie in `stretch`, over the whole trace. `excess_ns` is what it removes,
 * which stands for the price where there is nothing to replay.
 */
double rs_inquiry_price(struct rs_inquiry *inquiry, struct rs_stretch stretch, double excess_ns);
/* Keeps a price within the time that the earlier causes left. */
double rs_inquiry_bound(const struct rs_inquiry *inquiry, double lost_ns);
/* Whether a price reaches the least loss: of the time since it began if it still goes on, and otherwise of all. */
bool rs_inquiry_matters(const struct rs_inquiry *inquiry, struct rs_stretch stretch, double lost_ns);
/* Ends the trial, which is kept if its price matters. Gives whether it does. */
bool rs_inquiry_settle(struct rs_inquiry *inquiry, struct rs_stretch stretch, double lost_ns);

/* Widens a stretch to each end of the trace that it nearly reaches, since the blocks there are partial. */
struct rs_stretch rs_inquiry_widen(const struct rs_inquiry *inquiry, struct rs_stretch stretch);
/* Adds a finding with its price, onset and end. */
struct rs_finding *rs_inquiry_report(struct rs_inquiry *inquiry, enum rs_finding_kind kind, struct rs_stretch stretch,
                                     double lost_ns);
void rs_inquiry_add_slot(const struct rs_inquiry *inquiry, struct rs_finding *finding, int32_t slot);
/* How long a block usually takes. */
double rs_inquiry_block_ns(const struct rs_inquiry *inquiry);
/* What to call blocks. */
const char *rs_inquiry_block_name(const struct rs_inquiry *inquiry);
/* An amount for each block, as one for each step. */
int64_t rs_inquiry_per_step(const struct rs_inquiry *inquiry, double per_block_ns);
/* The host of all these slots, or NULL. */
const char *rs_inquiry_common_host(const struct rs_inquiry *inquiry, const int32_t *slots, size_t count);

/* Adds who waits for whom, from the furthest victims back to the finding's ranks, which `slots` flags. */
void rs_inquiry_add_chain(const struct rs_inquiry *inquiry, struct rs_finding *finding, const bool *slots);

/* Text that begins a sentence, interned. */
const char *rs_capitalised(const char *text);
