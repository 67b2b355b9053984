/* Decides what has become of one task. No callback says that an operation finished, so that has to be worked out. */
#pragma once

#include "plugin/collect/outcome.h"

struct rs_completion rs_completion_begin(struct rs_backlog *backlog, const struct rs_round_moment *moment);
void rs_resolve(struct rs_completion *completion, const struct rs_task *task, struct rs_outcome *outcome);
