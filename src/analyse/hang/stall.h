/* An operation that every member has reached and that still does not finish. */
#pragma once

#include "analyse/hang/candidate.h"

void rs_explain_stall(rs_candidates *candidates, const struct rs_waits *waits, const struct rs_blocked_op *blocked);
