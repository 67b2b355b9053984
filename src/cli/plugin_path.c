#include "cli/plugin_path.h"

#include "base/intern.h"
#include "format/settings.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

/* From the command's folder. An installed plugin has a folder to itself, since that folder joins the job's library
 * path. */
static const char *const plugin_folders[] = {"../lib/rankscope", "../lib", "."};

const char *rs_find_plugin(struct rs_error *error)
{
    char command[PATH_MAX];
    if (realpath("/proc/self/exe", command) == NULL) {
        rs_fail_errno(error, "cannot tell where this command is installed");
        return NULL;
    }
    *strrchr(command, '/') = '\0';
    for (size_t i = 0; i < RS_COUNT_OF(plugin_folders); i++) {
        char path[PATH_MAX];
        if (realpath(rs_intern_format("%s/%s/" RS_PLUGIN_FILE, command, plugin_folders[i]), path) != NULL) {
            return rs_intern(path);
        }
    }
    rs_fail(error, RS_PLUGIN_FILE " is not in %s/../lib; install rankscope again", command);
    return NULL;
}

static bool is_set(const char *name)
{
    const char *value = getenv(name);
    return value != NULL && *value != '\0';
}

rs_job_variables rs_variables_for_tracing(const char *plugin_path)
{
    rs_job_variables variables = {0};
    const char *rival = getenv("NCCL_PROFILER_PLUGIN");
    if (is_set("NCCL_PROFILER_PLUGIN") && strstr(rival, "rankscope") == NULL && strcasecmp(rival, "none") != 0 &&
        !is_set("RANKSCOPE_CHAIN")) {
        RS_VEC_PUSH(&variables,
                    (struct rs_job_variable){"RANKSCOPE_CHAIN", rs_intern(rival),
                                             "NCCL loads one profiler, so rankscope loads the one that was set"});
    }
    /* A file name that is found through the library path is the one form that every NCCL and RCCL accepts. */
    const char *folder = rs_intern_bytes(plugin_path, strrchr(plugin_path, '/') - plugin_path);
    RS_VEC_PUSH(&variables, (struct rs_job_variable){"NCCL_PROFILER_PLUGIN", RS_PLUGIN_FILE});
    RS_VEC_PUSH(&variables, (struct rs_job_variable){"LD_LIBRARY_PATH", folder});
    if (!is_set("NCCL_ALLGATHERV_ENABLE")) {
        RS_VEC_PUSH(&variables, (struct rs_job_variable){
                                    "NCCL_ALLGATHERV_ENABLE", "0",
                                    "without it NCCL 2.29 and 2.30 hide broadcasts, and can block in ncclCommDestroy"});
    }
    return variables;
}
