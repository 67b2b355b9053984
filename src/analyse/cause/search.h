/* What the searches for a cause share. */
#pragma once

#include "analyse/cause/tally.h"
#include "analyse/clocks.h"
#include "analyse/gpu/peers.h"
#include "analyse/slow/result.h"

struct rs_cause_search {
    const struct rs_match *match;
    const struct rs_job *job;
    const struct rs_slow_result *pace;
    const struct rs_gpu_time *gpu;
    struct rs_clock *clocks; /* these two are by slot, and are found when first needed */
    struct rs_gpu_comparison *gpus;
};

/* How far a rank's clock is ahead of the common one. */
int64_t rs_cause_clock_offset(struct rs_cause_search *search, int32_t slot);
/* One rank against a few others that do the same work and are not among `excluded`. */
struct rs_comparison rs_compare_with_peers(struct rs_cause_search *search, int32_t slot, struct rs_span span,
                                           const rs_rank_set *excluded);
/* Those of `ranks` whose GPU or port reports a fault become the finding's culprits. Gives whether there are any. */
bool rs_blame_hardware(struct rs_cause_search *search, struct rs_finding *finding, const rs_rank_set *ranks,
                       struct rs_span span, unsigned symptoms);
/* Keeps the samples with the finding, for a flame graph. */
void rs_keep_samples(struct rs_finding *finding, const struct rs_sample_tally *tally, int32_t rank);

/* These fill in the cause of a finding, where the records show one. */
void rs_explain_slow(struct rs_cause_search *search, struct rs_finding *finding);
void rs_explain_stop(struct rs_cause_search *search, struct rs_finding *finding);
/* This also makes a hang of a silence in which the ranks are blocked. */
void rs_explain_silence(struct rs_cause_search *search, struct rs_finding *finding);
/* Where the finding's ranks are stuck. Its cause stays unknown if they differ. */
void rs_explain_stuck_ranks(struct rs_cause_search *search, struct rs_finding *finding);
