/* Members that did not call the same thing, and which of them is wrong. That need not be the one that is stuck. */
#pragma once

#include "analyse/hang/candidate.h"

void rs_explain_mismatch(rs_candidates *candidates, const struct rs_waits *waits, const struct rs_blocked_op *blocked);
