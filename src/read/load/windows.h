/* Reads the operations of scanned files into a job, a window at a time, so that memory does not grow with length. */
#pragma once

#include "read/load/runs.h"

/* The job is sealed and holds the processes' ranks. One with no scanned file is a single window as it stands. */
void rs_read_windows(const rs_chosen_processes *processes, const struct rs_load_request *request, struct rs_job *job);
