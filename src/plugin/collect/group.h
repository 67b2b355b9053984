/* Folds the sends and receives of one group into one operation. */
#pragma once

#include "plugin/collect/task.h"

/* False while the group may still grow. On closing it gets its kind, RS_OP_UNKNOWN for a mere self-copy, and number. */
bool rs_group_close(struct rs_backlog *backlog, uint32_t unit, const struct rs_round_moment *moment);
/* Fills in what a closed group's record says of its kind, size and number. */
void rs_group_describe(const struct rs_backlog *backlog, uint32_t unit, struct rs_op *op);
