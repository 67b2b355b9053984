/* Numbers the ranks of traces that have no distributedInfo. */
#pragma once

#include "model/job.h"

/* From "rank3" in their paths, if that gives each a number of its own. */
void rs_kineto_rank_by_path(struct rs_job *job);
/* The rest get the free numbers, in order of host, GPU and path. A trace that stands alone keeps none. */
void rs_kineto_rank_by_order(struct rs_job *job);
