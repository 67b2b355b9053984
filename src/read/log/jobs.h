/* Sorts the lines of many logs into jobs. Each attempt of an elastic job is one. */
#pragma once

#include "model/log.h"

struct rs_logged_job {
    rs_log_lines lines;
    int32_t attempt;
    const char *id;    /* Slurm's, from a file's name; or NULL */
    int64_t trouble_s; /* the clock of its first error, or else its last clock; or RS_UNKNOWN */
};

typedef RS_VEC(struct rs_logged_job) rs_logged_jobs;

/* `lines` has those of each file together and in order. The jobs come oldest first, and each has the kernel's lines. */
rs_logged_jobs rs_log_sort_into_jobs(const rs_log_lines *lines);
