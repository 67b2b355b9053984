/* Makes the ranks' numbers unique within a run. */
#pragma once

#include "model/job.h"

/* Of ranks with one number the surest keeps it. The others get free numbers, and a note says so. */
void rs_resolve_rank_collisions(struct rs_job *job);
