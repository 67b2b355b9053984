/*
 * Turns a task's stamps into host times, unless they are another operation's. The callbacks have already left out
 * channels whose stamps went backwards; what is left to catch here needs the other channels or the host's clock.
 */
#pragma once

#include "plugin/collect/outcome.h"

/* RS_NO_TIME if it has no trusted start. */
int64_t rs_stamps_start(struct rs_completion *completion, const struct rs_task *task);
/* Fills in the outcome's times, or gives false. If the outcome is final, the clock learns from a rejection. */
bool rs_stamps_span(struct rs_completion *completion, const struct rs_task *task, struct rs_outcome *outcome);
int64_t rs_stamp_to_host(const struct rs_backlog *backlog, uint64_t stamp);
