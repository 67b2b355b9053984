/* What ties an operation to those of other ranks, as far as cutting windows needs to know. */
#pragma once

#include "model/job.h"

/*
 * A series is a count that several ranks share: one kind of collective on a communicator, or one direction of a pair.
 * An operation is in its own series, or in those of its sends and receives. `firsts` maps a series to a number in it.
 */

/* Lowers each of the operation's series to its number there. */
void rs_ties_lower(struct rs_map *firsts, const struct rs_rank *rank, const struct rs_op *op);
/* Whether in any of its series it has that number or a higher one. */
bool rs_ties_reach(const struct rs_map *firsts, const struct rs_rank *rank, const struct rs_op *op);
