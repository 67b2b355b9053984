/* Where a rank that makes no progress is, by the end of its samples. */
#pragma once

#include "analyse/cause/tally.h"

struct rs_stuck {
    enum rs_doing doing; /* UNKNOWN if it has no samples, or does no one thing */
    const char *stack;   /* from the user's innermost frame; of its loader's worker, if it waits for one */
    bool is_blocked;     /* it sleeps there on something that no timer ends */
    bool awaits_input;
};

/* The last seconds of a rank's samples that follow its last call. `stall_ns` limits them, if it is above 0. */
struct rs_view rs_stuck_view(const struct rs_rank *rank, int64_t stall_ns);
struct rs_stuck rs_stuck_at(struct rs_view view);
struct rs_cause rs_stuck_cause(struct rs_view view);
