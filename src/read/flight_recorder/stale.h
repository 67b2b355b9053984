/* A rank that writes no dump leaves in place the one from an earlier launch, which has the same file name. */
#pragma once

#include "model/job.h"

/* Removes such ranks from a job that is not yet sealed, with a note. */
void rs_drop_stale_dumps(struct rs_job *job);
