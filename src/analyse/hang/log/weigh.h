/* Adds what a job's logs prove to what its other records do. */
#pragma once

#include "analyse/hang/result.h"

/* The findings from `first` on, and `result`, are those of the search of the waits. It may change or replace them. */
void rs_weigh_logs(const struct rs_job *job, rs_findings *findings, size_t first, struct rs_hang_result *result);
