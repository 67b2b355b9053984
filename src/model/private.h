/*
 * Removes what the job's program wrote, which may hold its users' data: each field that format/kinds.h marks PRIVATE,
 * the stacks of operations, and the names of annotations. An exception's message gives way to its gist, without which
 * a rank that timed out would pass for one that failed.
 */
#pragma once

#include "model/job.h"

void rs_records_drop_text(struct rs_records *records);
void rs_rank_drop_text(struct rs_rank *rank);
void rs_job_drop_text(struct rs_job *job);
