/* Logs are read a file at a time, and are of use a job at a time. */
#pragma once

#include "assemble/recordings.h"

/* Moves the lines of the source's log files to a new origin for each job that they show. */
void rs_join_logs(struct rs_source *source);
/* Whether there is evidence that a job's log shows the run that another format recorded. */
bool rs_log_shows_run(const struct rs_job *log, const struct rs_recording *recording);
