/* A diagnosed job of which any stretch can be looked at again, for the outputs that show an incident. */
#pragma once

#include "analyse/overview.h"
#include "library/runs.h"

struct rs_analysis {
    const struct rs_diagnose_options *options; /* for the caller to set */

    struct rs_load_request request;
    struct rs_job last_window; /* the whole job, unless it is long */
    struct rs_diagnosis diagnosis;
    struct rs_overview overview;
};

/* After a failure there is nothing to close. */
bool rs_analysis_open(struct rs_analysis *analysis, struct rs_assembler *runs, const struct rs_load_request *request,
                      struct rs_error *error);
/* The job within a span of the common clock, or all of it for an empty span. The caller frees it. */
bool rs_analysis_stretch(const struct rs_analysis *analysis, struct rs_span span, struct rs_job *stretch,
                         struct rs_error *error);
void rs_analysis_close(struct rs_analysis *analysis);
