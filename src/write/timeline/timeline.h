/* All ranks on one clock, for a trace viewer. See docs/stats-and-export.md. Each takes a sealed job. */
#pragma once

#include "base/out.h"
#include "model/job.h"

/* The JSON of Chromium's trace viewer, which Perfetto opens too. */
void rs_write_chrome(struct rs_out *out, const struct rs_job *job);
/* Perfetto's own protobuf. */
void rs_write_perfetto(struct rs_out *out, const struct rs_job *job);
