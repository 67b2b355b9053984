/* Ranks that are blocked in setting up the job, a group or a first connection, and the members that never came. */
#pragma once

#include "analyse/hang/candidate.h"

/* Adds a `never_joined` candidate, if any rank is stuck in that way. */
void rs_explain_setup(rs_candidates *candidates, const struct rs_waits *waits);
