/* What has become of a task, and what is carried from one task to the next in working that out. */
#pragma once

#include "plugin/collect/task.h"

/* Times are on the host's monotonic clock. */
struct rs_outcome {
    int64_t start_ns;
    int64_t end_ns;
    uint8_t state;
    uint8_t timing;
    bool is_suspect;   /* of an unfinished one: its end cannot be seen, so it may have finished */
    bool is_final;     /* nothing that NCCL may still say would change it */
    bool is_overtaken; /* later operations finished, and some of its own channels never did */
};

/* One round over one backlog, in order. */
struct rs_completion {
    struct rs_backlog *backlog;
    const struct rs_round_moment *moment;
    struct rs_horizon horizon;
    uint32_t abandoned_to_drop; /* how many more of the oldest are to be given up */
    uint32_t abandoned;         /* how many were kept */
    bool has_open_launch;       /* an earlier launch is neither final nor overtaken */
    uint32_t open_launch;
};

/* Outcomes are filled in where they lie: copying one whole, just after storing its bytes, stalls the processor. */
static inline void rs_set_untimed(struct rs_outcome *outcome, bool is_final)
{
    *outcome = (struct rs_outcome){RS_NO_TIME, RS_NO_TIME, RS_STATE_DONE, RS_TIMING_NONE, .is_final = is_final};
}

static inline void rs_set_unfinished(const struct rs_completion *completion, struct rs_outcome *outcome,
                                     int64_t start_ns, uint8_t timing)
{
    uint8_t state = start_ns != RS_NO_TIME ? RS_STATE_STARTED : RS_STATE_ENQUEUED;
    *outcome = (struct rs_outcome){start_ns, RS_NO_TIME, state, timing, .is_final = completion->moment->is_last};
}
