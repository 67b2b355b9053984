/* Loads one run from whatever files and folders the user names. See docs/inputs.md. */
#pragma once

#include "read/load/formats.h"
#include "read/load/moment.h"

#include <stdatomic.h>

/* For another thread to watch. The units are the loader's own, and it starts over for each stage. */
struct rs_progress {
    _Atomic int64_t done;
    _Atomic int64_t total;
};

/* Sees each window of a job in turn. The job changes between calls. */
typedef void rs_window_visitor(void *context, const struct rs_job *job);

struct rs_load_request {
    char *const *paths;
    size_t path_count;
    struct rs_read_options read;    /* but for its times, which the loader fills in */
    const char *run;                /* a number from 1 or a job's id; NULL for the newest */
    const struct rs_format *source; /* the only format to read; NULL for the richest */
    struct rs_moment since;
    struct rs_moment until;
    struct rs_selection selection; /* of ranks */

    /* The rest are optional. */
    void (*prepare)(struct rs_job *job); /* gets the sealed job before the selection cuts it */
    rs_window_visitor *visit;            /* without one the job is loaded whole */
    void *context;
    size_t window_ops; /* about how many operations a window holds; 0 to suit the number of ranks */
    struct rs_progress *progress;
};

/* Leaves the sealed job, or its last window, in `job`, which starts empty and is empty after a failure. */
bool rs_load(const struct rs_load_request *request, struct rs_job *job, struct rs_error *error);
/* Writes a numbered line for each run in the input. */
bool rs_list_runs(const struct rs_load_request *request, struct rs_out *out, struct rs_error *error);
