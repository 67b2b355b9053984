/* A rank that left out a call. Its later calls pair with the wrong ones, so the job may stop well after the skip. */
#pragma once

#include "analyse/hang/candidate.h"

/* The call that the member skipped, if it is of the kind that the others wait in; otherwise NULL. */
const struct rs_op *rs_skipped_by(const struct rs_waits *waits, const struct rs_blocked_op *blocked, int32_t slot);
/* Puts the skip in the summary of a finding that names that rank, and keeps the earlier summary as evidence. */
void rs_describe_skip(struct rs_candidate *candidate, const struct rs_waits *waits, int32_t slot,
                      const struct rs_op *skipped);
