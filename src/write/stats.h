/* Finished statistics, as tables or as JSON. `job` is the last window that they were given. */
#pragma once

#include "analyse/stats.h"
#include "base/out.h"

/* Each table shows at most `top` rows, or all for 0. */
void rs_write_stats_text(struct rs_out *out, const struct rs_stats *stats, const struct rs_job *job, size_t top,
                         bool colour);
void rs_write_stats_json(struct rs_out *out, const struct rs_stats *stats, const struct rs_job *job);
