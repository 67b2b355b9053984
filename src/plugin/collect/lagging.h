/* What can be known of a task without its stamps: from CUDA events, from the network's work, or from what came after.
 */
#pragma once

#include "plugin/collect/outcome.h"

/* False if no CUDA event shows how far it has got. */
bool rs_resolve_by_events(struct rs_completion *completion, const struct rs_task *task, struct rs_outcome *outcome);
/* Takes the outcome that a task's stamps give, on a communicator that lags, and removes what they cannot prove. */
void rs_review_lagging(const struct rs_completion *completion, const struct rs_task *task, struct rs_outcome *outcome);
/* For a finished group of sends and receives, given the latest end that stamps gave any of them. */
bool rs_group_may_be_noticed_late(const struct rs_outcome *whole, int64_t stamped_end_ns);
