/* A rough offset for each rank's clock, so that a window ends at the same point of the job on every rank. */
#pragma once

#include "read/load/cursor.h"

/* Sets each cursor's offset from the first operations that its rank holds. The job is sealed. */
void rs_estimate_offsets(struct rs_cursor *cursors, size_t count);
