/* Loads a run from a source that has ended. See docs/data/inputs.md. */
#pragma once

#include "assemble/assembler.h"
#include "assemble/moment.h"
#include "assemble/windows.h"

struct rs_load_request {
    char *const *paths;
    size_t path_count;
    struct rs_read_options read;
    const char *run;              /* a number from 1 or a job's id; NULL for the newest */
    const struct rs_format *only; /* the only format to read; NULL for the richest */
    struct rs_moment since;
    struct rs_moment until;
    struct rs_selection selection; /* of ranks */

    /* The rest are optional. */
    rs_window_visitor *visit; /* without one the job is loaded whole */
    void *context;
    bool drops_text;    /* see model/private.h */
    bool takes_no_rank; /* an input that says only how a command ended gives a job with no rank, not an error */
    size_t window_ops;  /* about how many operations a window holds; 0 to suit the number of ranks */
    struct rs_progress *progress;
};

/* The source for the request's paths, taken as files and folders. */
struct rs_source *rs_request_files(const struct rs_load_request *request);
/* Takes over the source, and finds its runs. Free the assembler even after a failure. */
bool rs_find_runs(struct rs_assembler *assembler, struct rs_source *source, struct rs_error *error);
/*
 * Leaves the run that the request names, or its last window, in `job`: sealed and aligned. The job starts empty but
 * for notes, and is empty after a failure. Each run can be loaded once.
 */
bool rs_load_run(struct rs_assembler *assembler, const struct rs_load_request *request, struct rs_job *job,
                 struct rs_error *error);
