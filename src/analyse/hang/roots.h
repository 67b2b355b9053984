/* Ranks that others wait for, and that wait for nobody. */
#pragma once

#include "analyse/hang/candidate.h"

/* Takes the nodes of such ranks, and adds one candidate for those that stopped in each way. Busy ones make none. */
void rs_explain_roots(rs_candidates *candidates, const struct rs_waits *waits, const rs_nodes *roots);
