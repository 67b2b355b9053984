/* How each process of a simulated job ends, and what its own records and its launcher's show of that. */
#pragma once

#include "model/job.h"
#include "sim/plan.h"

/* Ends the records of a host's ranks, on true time. The job's last progress was at `end_ns`. */
void rs_sim_end_host(const struct rs_plan *plan, int64_t end_ns, int32_t host, struct rs_job *job);
