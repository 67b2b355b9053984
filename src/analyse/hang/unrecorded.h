/* Waiting that ends at members of which there is no record. Such a rank may be the cause, or only short of a file. */
#pragma once

#include "analyse/hang/candidate.h"

/* Adds a cause for those that the causes found so far do not excuse. */
void rs_explain_unrecorded(rs_candidates *candidates, const struct rs_waits *waits);
/* Adds a cause that says only that the answer lies with ranks that were not asked for. */
void rs_explain_left_out(rs_candidates *candidates, const struct rs_waits *waits);
