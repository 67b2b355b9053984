/* Waiting that ends at members without a record. Such a rank may be the cause, or its file may be missing. */
#pragma once

#include "analyse/hang/candidate.h"

/*
 * Whether the missing ranks, of which there are at least so many, are more likely to have files that were not
 * collected: they are most of the job, or several hosts, or the only host on record cannot have had them.
 */
bool rs_records_lie_elsewhere(const struct rs_waits *waits, size_t at_least);
/* Adds a candidate for those that the candidates found so far do not excuse. */
void rs_explain_unrecorded(rs_candidates *candidates, const struct rs_waits *waits);
/* Adds a candidate that says only that the answer lies with ranks that were not asked for. */
void rs_explain_left_out(rs_candidates *candidates, const struct rs_waits *waits);
