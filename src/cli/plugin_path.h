/* Finds the plugin that was built or installed with this command, and says how a job is to load it. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* Interned and absolute; NULL on failure. */
const char *rs_find_plugin(struct rs_error *error);

struct rs_job_variable {
    const char *name;
    const char *value; /* for LD_LIBRARY_PATH, what to put in front of the present value */
    const char *why;   /* worth telling the user, or NULL */
};

typedef RS_VEC(struct rs_job_variable) rs_job_variables;

/* What has to be set, given the present environment, for a job to be traced. */
rs_job_variables rs_variables_for_tracing(const char *plugin_path);
