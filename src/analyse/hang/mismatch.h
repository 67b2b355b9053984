/* Members that did not call the same thing, and which of them is in the wrong. Who is stuck says nothing of that. */
#pragma once

#include "analyse/hang/candidate.h"

void rs_explain_mismatch(rs_candidates *candidates, const struct rs_waits *waits, const struct rs_blocked_op *blocked);
