/* The operations that a rank has launched and not yet been seen to pass: whether it waited for them, and how long. */
#pragma once

#include "analyse/slow/reduce/pass.h"

/* What lies before an operation's start. */
struct rs_lead_in {
    int64_t own_ns;
    uint8_t flags;     /* of its node */
    int64_t bare_ns;   /* since the end of an operation that ran behind it; 0 if none did */
    int64_t hidden_ns; /* more own time, which has already been taken for being blocked */
};

/* Moves on to the start of an operation, past the ends of those that were over by then. */
struct rs_lead_in rs_pass_reach(struct rs_pass *pass, const struct rs_op *op);
/* Moves on to the end of the first running operation, for which the rank is known to have waited before `next`. */
void rs_pass_await_first(struct rs_pass *pass, const struct rs_op *next);
/* With the operations that were still running when its record ended. */
struct rs_budget rs_rank_budget(const struct rs_rank_summary *rank);
