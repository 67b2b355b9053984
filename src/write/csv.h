/* A job's operations as CSV, with the flat keys of the NDJSON records as its columns. */
#pragma once

#include "base/out.h"
#include "model/job.h"

/* Give it each window in turn: the first also gets the header. */
void rs_write_csv(struct rs_out *out, const struct rs_job *job);
