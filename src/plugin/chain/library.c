#include "plugin/chain/library.h"

#include "base/text.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define OPEN_FLAGS (RTLD_NOW | RTLD_LOCAL)

static bool is_short_name(const char *name)
{
    const char *extension = strrchr(name, '.');
    bool is_file_name = rs_starts_with(name, "lib") && extension != NULL && strcmp(extension, ".so") == 0;
    return strchr(name, '/') == NULL && !is_file_name;
}

static void *open_library(const char *name, struct rs_error *error)
{
    void *handle = dlopen(strcasecmp(name, "STATIC_PLUGIN") == 0 ? NULL : name, OPEN_FLAGS);
    if (handle != NULL) {
        return handle;
    }
    rs_fail(error, "%s", dlerror());
    if (is_short_name(name)) {
        char file[PATH_MAX];
        snprintf(file, sizeof file, "libnccl-profiler-%s.so", name);
        handle = dlopen(file, OPEN_FLAGS);
        if (handle == NULL) {
            rs_fail(error, "%s, and %s", error->message, dlerror());
        }
    }
    return handle;
}

static bool find_plugin(const char *name, int nccl_abi, struct rs_guest_library *library, struct rs_error *error)
{
    for (library->abi = nccl_abi; library->abi > 0; library->abi--) {
        char symbol[sizeof "ncclProfiler_v2147483647"];
        snprintf(symbol, sizeof symbol, "ncclProfiler_v%d", library->abi);
        library->plugin = dlsym(library->handle, symbol);
        if (library->plugin != NULL) {
            return true;
        }
    }
    return rs_fail(error, "%s exports no ncclProfiler_v%d, which this NCCL uses, nor any older one", name, nccl_abi);
}

static bool is_usable(const char *name, const struct rs_nccl_profiler *plugin, struct rs_error *error)
{
    if (plugin->name != NULL && strcmp(plugin->name, RS_PROFILER_NAME) == 0) {
        return rs_fail(error, "%s is rankscope itself", name);
    }
    bool is_whole = plugin->init_v1 != NULL && plugin->start_event != NULL && plugin->stop_event != NULL &&
                    plugin->record_state != NULL && plugin->finalize != NULL;
    return is_whole || rs_fail(error, "%s lacks one of a profiler's five functions", name);
}

bool rs_guest_open(const char *name, int nccl_abi, struct rs_guest_library *library, struct rs_error *error)
{
    *library = (struct rs_guest_library){open_library(name, error)};
    if (library->handle == NULL) {
        return false;
    }
    if (find_plugin(name, nccl_abi, library, error) && is_usable(name, library->plugin, error)) {
        return true;
    }
    dlclose(library->handle);
    return false;
}
