/* Ranks that are gone, and how they went. Each function takes a candidate whose nodes are those ranks. */
#pragma once

#include "analyse/hang/candidate.h"

/* For ranks that their own endings accuse. */
void rs_describe_failure(struct rs_candidate *candidate, const struct rs_waits *waits);
/* For ranks that fell silent or exited while the others needed them. It may blame the others for one call too many. */
void rs_describe_death(struct rs_candidate *candidate, const struct rs_waits *waits);

/* Adds a candidate for workers that failed before they left a trace, if their launcher saw any. */
void rs_explain_unrecorded_failures(rs_candidates *candidates, const struct rs_waits *waits);
