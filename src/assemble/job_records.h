/* Finds the run of each record that is about a job and not a rank, such as a launcher's word on how a worker ended. */
#pragma once

#include "assemble/runs.h"

/* Copies the origins' records to the runs. Those that belong to none go to `strays`. */
void rs_share_out_job_records(const rs_origins *origins, rs_runs *runs, struct rs_records *strays);
