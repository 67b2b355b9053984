/* A rank that is awaited and waits for nobody may still be doing what it always does at that point. */
#pragma once

#include "analyse/hang/waits.h"

/* The longest that the rank paused at its present point before it made the call that it now owes; 0 if it never did. */
int64_t rs_usual_pause_before(const struct rs_rank_state *state, const struct rs_blocked_op *blocked);
/*
 * Whether every wait for the rank is explained by its past. Either it has paused about as long there before, as a
 * server does between requests; or it sits out a phase in which the others work, as a trainer does during rollouts.
 */
bool rs_is_idle_as_usual(const struct rs_waits *waits, int32_t slot);
