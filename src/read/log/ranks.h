/* Makes ranks and operations of one job's lines. */
#pragma once

#include "model/job.h"
#include "read/log/jobs.h"

/* Identifies the lines, and moves them to the empty `job`. */
void rs_log_make_job(struct rs_logged_job *logged, struct rs_job *job);
