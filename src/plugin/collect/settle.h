/* Goes through a backlog, records what is final and lists the rest as in flight. */
#pragma once

#include "plugin/collect/task.h"
#include "plugin/output/output.h"

void rs_settle(struct rs_backlog *backlog, const struct rs_round_moment *moment, struct rs_output *output);
