/* A job as NDJSON records, rank by rank. See docs/reference/records.md. */
#pragma once

#include "base/out.h"
#include "model/job.h"

/* Give it each window in turn: the first also describes the ranks, and the last tells how they ended. */
void rs_write_ndjson(struct rs_out *out, const struct rs_job *job);
