/* What one pass over the operations shows, which for most jobs is that there is nothing to look into. */
#pragma once

#include "model/job.h"

struct rs_precheck {
    int64_t unfinished;
    int64_t oldest_ns; /* the age of the oldest unfinished operation */
    int64_t wait_ns;   /* the longest that a rank has had something unfinished and finished nothing */
    int64_t longest_finished_ns;
    bool has_heartbeats;
    bool may_be_stuck;  /* an operation that may be unfinished is older than --hang-after, or in a dump */
    bool cannot_follow; /* and one such does not say whom it waits for */
    bool was_aborted;
    bool is_in_setup;
};

struct rs_precheck rs_precheck_job(const struct rs_job *job, int64_t hang_after_ns);
/* Whether the records end in a wait that is too long to be healthy, though it may be short of --hang-after. */
bool rs_precheck_has_odd_wait(const struct rs_precheck *precheck);
