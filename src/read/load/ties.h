/* What ties an operation to those of other ranks, as far as cutting windows needs to know. */
#pragma once

#include "model/job.h"

/* A count that several ranks share: one kind of collective on a communicator, or one direction of a pair. */
struct rs_tie {
    struct rs_key series;
    int64_t seq;
};

typedef RS_VEC(struct rs_tie) rs_ties;

/* Replaces `ties` with the operation's own, or with those of its sends and receives. */
void rs_ties_of(const struct rs_rank *rank, const struct rs_op *op, rs_ties *ties);
