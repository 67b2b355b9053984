/* The variables that make a job load the plugin. */
#pragma once

#include "base/vec.h"

struct rs_job_variable {
    const char *name;
    const char *value;
    const char *why;     /* worth telling the user, or NULL */
    bool is_search_path; /* `value` goes in front of the present one */
};

typedef RS_VEC(struct rs_job_variable) rs_job_variables;

/* What has to be set, given the present environment, for a job to be traced. */
rs_job_variables rs_variables_for_tracing(const char *plugin_path);
/* All that the variable is to hold. */
const char *rs_job_variable_value(const struct rs_job_variable *variable);
