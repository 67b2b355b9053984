#include "cli/job_variables.h"

#include "base/environment.h"
#include "base/intern.h"
#include "cli/plugin_path.h"
#include "format/settings.h"

/* A list shows that this NCCL loads several plugins. Otherwise the one that was set is chained. */
static const char *keep_rivals(rs_job_variables *variables, const char *our_name)
{
    rs_plugin_names names = rs_named_plugins();
    const char *value = our_name;
    if (names.count > 1) {
        const char *rivals = "";
        RS_VEC_FOR (name, &names) {
            rivals = rs_names_our_plugin(*name) ? rivals : rs_intern_format("%s%s,", rivals, *name);
        }
        value = rs_intern_format("%s%s", rivals, our_name);
    } else if (names.count == 1 && !rs_names_our_plugin(names.items[0]) && rs_variable("RANKSCOPE_CHAIN") == NULL) {
        RS_VEC_PUSH(variables,
                    (struct rs_job_variable){"RANKSCOPE_CHAIN", names.items[0],
                                             "NCCL loads one profiler, so rankscope loads the one that was set"});
    }
    RS_VEC_FREE(&names);
    return value;
}

/* A file name that is found through the library path is the one form that every NCCL and RCCL accepts. */
static void name_plugin(rs_job_variables *variables, const char *plugin_path)
{
    const char *folder = rs_intern_bytes(plugin_path, strrchr(plugin_path, '/') - plugin_path);
    bool fits_in_search_path = strpbrk(folder, ":;") == NULL;
    const char *value = keep_rivals(variables, fits_in_search_path ? RS_PLUGIN_FILE : plugin_path);
    RS_VEC_PUSH(variables, (struct rs_job_variable){"NCCL_PROFILER_PLUGIN", value});
    if (fits_in_search_path) {
        RS_VEC_PUSH(variables, (struct rs_job_variable){"LD_LIBRARY_PATH", folder, .is_search_path = true});
    }
}

/*
 * Otherwise NCCL 2.29 to 2.31 hide broadcasts, and can crash or block in ncclCommDestroy. It means nothing to a job on
 * any other release or backend, which is not known yet, so the user is not told.
 */
static void keep_broadcasts_visible(rs_job_variables *variables)
{
    const char *present = rs_variable("NCCL_ALLGATHERV_ENABLE");
    if (present == NULL || strcmp(present, "0") == 0) {
        RS_VEC_PUSH(variables, (struct rs_job_variable){"NCCL_ALLGATHERV_ENABLE", "0"});
    }
}

/* Python runs the sitecustomize module in this folder, whichever environment it belongs to. */
static void attach_to_python(rs_job_variables *variables, const char *plugin_path)
{
    const char *setting = rs_variable("RANKSCOPE_TORCH");
    const char *folder = rs_python_folder(plugin_path);
    RS_VEC_PUSH(variables, (struct rs_job_variable){"RANKSCOPE_TORCH", setting != NULL ? rs_intern(setting) : "on"});
    if ((setting == NULL || strcasecmp(setting, "on") == 0) && strchr(folder, ':') == NULL) {
        RS_VEC_PUSH(variables, (struct rs_job_variable){"PYTHONPATH", folder, .is_search_path = true});
    }
}

rs_job_variables rs_variables_for_tracing(const char *plugin_path)
{
    rs_job_variables variables = {0};
    name_plugin(&variables, plugin_path);
    keep_broadcasts_visible(&variables);
    attach_to_python(&variables, plugin_path);
    return variables;
}

const char *rs_job_variable_value(const struct rs_job_variable *variable)
{
    const char *rest = variable->is_search_path ? rs_variable(variable->name) : NULL;
    return rest != NULL ? rs_intern_format("%s:%s", variable->value, rest) : variable->value;
}
