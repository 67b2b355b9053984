/*
 * Corrects what a record says of an operation's end by what must be true. An end can be lost. And a collective can pass
 * for finished because its source never reports ends, or because a timeout ended it.
 */
#pragma once

#include "analyse/hang/snapshot.h"

/* Whether an operation that is marked as done may not be. */
bool rs_end_is_doubtful(const struct rs_rank *rank, const struct rs_op *op, int64_t hang_after_ns);

/* Marks as finished the calls whose ends were lost, where later calls prove that they are over. */
void rs_presume_finished(struct rs_snapshot *snapshot);
/* Marks as unfinished the calls with doubtful ends that some member never made, or made differently. */
void rs_presume_unfinished(struct rs_snapshot *snapshot);
