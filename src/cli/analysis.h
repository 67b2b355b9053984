/* A diagnosed job of which any stretch can be looked at again, for the commands that show an incident. */
#pragma once

#include "analyse/overview.h"
#include "cli/diagnosis.h"

struct rs_analysis {
    /* For the caller to set. */
    const struct rs_job_input *input;
    const struct rs_diagnose_options *options;
    const char *command;
    struct rs_operands paths;

    struct rs_job last_window; /* the whole job, unless it is long */
    struct rs_diagnosis diagnosis;
    struct rs_overview overview;
};

/* Each gives an exit status, and has said what went wrong unless that is RS_EXIT_OK. */

/* After a failure there is nothing to close. */
int rs_analysis_open(struct rs_analysis *analysis);
/* The job within a span of the common clock, or all of it for an empty span. The caller frees it. */
int rs_analysis_stretch(const struct rs_analysis *analysis, struct rs_span span, struct rs_job *stretch);
void rs_analysis_close(struct rs_analysis *analysis);
