/* Decides where a long job is cut into windows. */
#pragma once

#include "read/load/cursor.h"

typedef RS_VEC(int64_t) rs_cuts;

/*
 * Gives the time on the common clock at which each window but the last ends, and sets the cursors' offsets from that
 * clock, for which it reads each rank's first block. `window_ops` may be 0, to suit the number of ranks.
 */
void rs_plan_windows(rs_cursors *cursors, size_t window_ops, struct rs_job *job, rs_cuts *cuts);
