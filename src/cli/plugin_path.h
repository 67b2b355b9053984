/* Finds the plugin that was built or installed with this command, and says how a job is to load it. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* Interned and absolute; NULL on failure. */
const char *rs_find_plugin(struct rs_error *error);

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

/* NULL if it is unset or empty. */
const char *rs_variable(const char *name);
/* Whether a value of NCCL_PROFILER_PLUGIN means this plugin, in any of the forms that NCCL takes. */
bool rs_names_our_plugin(const char *value);
/* Text as one word of a POSIX shell; interned. */
const char *rs_shell_word(const char *text);
