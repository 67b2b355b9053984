/* Ranks that wait for each other in a cycle, and which of them closed it. */
#pragma once

#include "analyse/hang/candidate.h"

/* Takes a set of cycles. If a rank in it was free to go on, so that it is no deadlock, its node is added to `roots`. */
void rs_explain_cycle(rs_candidates *candidates, rs_nodes *roots, const struct rs_waits *waits, const uint32_t *nodes,
                      size_t count);
/* Adds the chain of a deadlock: the shortest way from its blocked operation round to itself. */
void rs_trace_cycle(struct rs_candidate *candidate, const struct rs_waits *waits);
