#include "cli/plugin_path.h"

#include "base/environment.h"
#include "base/intern.h"
#include "format/settings.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* From the command's folder. An installed plugin has a folder to itself, since that joins the job's library path. */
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

const char *rs_python_folder(const char *plugin_path)
{
    return rs_intern_format("%.*s/python", (int)(strrchr(plugin_path, '/') - plugin_path), plugin_path);
}

bool rs_names_our_plugin(const char *value)
{
    return strstr(basename(value), "rankscope") != NULL;
}

rs_plugin_names rs_named_plugins(void)
{
    rs_plugin_names names = {0};
    for (const char *at = rs_variable("NCCL_PROFILER_PLUGIN"); at != NULL && *at != '\0'; at += strspn(at, ", ")) {
        size_t length = strcspn(at, ",");
        const char *name = rs_intern_bytes(at, length);
        if (length > 0 && strcasecmp(name, "none") != 0) {
            RS_VEC_PUSH(&names, name);
        }
        at += length;
    }
    return names;
}

const char *rs_our_plugin_name(void)
{
    rs_plugin_names names = rs_named_plugins();
    const char *ours = NULL;
    RS_VEC_FOR (name, &names) {
        ours = ours == NULL && rs_names_our_plugin(*name) ? *name : ours;
    }
    RS_VEC_FREE(&names);
    return ours;
}
