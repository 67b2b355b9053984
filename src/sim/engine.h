/*
 * Runs a plan. Each rank is a host thread that fills a bounded launch queue, and streams that empty it. There is no
 * global clock: whatever has all its inputs gets its times, and a job has hung when nothing more can.
 */
#pragma once

#include "model/job.h"
#include "sim/plan.h"

struct rs_sim_outcome {
    int64_t end_ns;   /* of the last thing that happened */
    int64_t onset_ns; /* when the culprit began the step of the onset */
    /* From the first recorded step mark or operation to the end; for a server, to the end of the culprit's replica. */
    struct rs_span recorded;
};

/* Adds the ranks to `job` in order, unless that is NULL. */
struct rs_sim_outcome rs_engine_run(const struct rs_plan *plan, struct rs_job *job);
