/*
 * Turns a task's stamps into host times, unless they are another operation's. The callbacks have already left out
 * channels whose stamps went backwards; what is left to catch here needs the other channels or the host's clock.
 */
#pragma once

#include "plugin/collect/resolve.h"

/* RS_NO_TIME if it has no trusted start. */
int64_t rs_stamps_start(struct rs_completion *completion, const struct rs_task *task);
/* False if it has no trusted span. `is_final` lets the clock learn from a rejection. */
bool rs_stamps_span(struct rs_completion *completion, const struct rs_task *task, bool is_final, int64_t *start_ns,
                    int64_t *end_ns);
int64_t rs_stamp_to_host(const struct rs_backlog *backlog, uint64_t stamp);
