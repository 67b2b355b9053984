/* LTTng-UST, through a module beside the plugin, so that the plugin loads where LTTng is not installed. */
#include "plugin/providers/lttng_module/module.h"
#include "plugin/providers/provider.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct rs_lttng_module *module;

/* Links are followed, since the plugin is often reached through one. */
static bool find_module(char *path, size_t size)
{
    Dl_info info;
    char plugin[PATH_MAX];
    if (dladdr((const void *)&module, &info) == 0 || realpath(info.dli_fname, plugin) == NULL) {
        return false;
    }
    snprintf(path, size, "%.*s/%s", (int)(strrchr(plugin, '/') - plugin), plugin, RS_LTTNG_MODULE_FILE);
    return true;
}

/* Never closed: LTTng cannot safely unload tracepoints that are in use. */
static bool open_module(struct rs_error *error)
{
    char path[PATH_MAX + sizeof RS_LTTNG_MODULE_FILE];
    if (!find_module(path, sizeof path)) {
        return rs_fail(error, "cannot find the plugin's folder, which holds %s", RS_LTTNG_MODULE_FILE);
    }
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    module = library != NULL ? dlsym(library, "rs_lttng_module") : NULL;
    if (module == NULL) {
        return rs_fail(error, "%s", dlerror());
    }
    return strcmp(module->version, RS_VERSION) == 0 ||
           rs_fail(error, "%s is from rankscope %s, and the plugin from %s", path, module->version, RS_VERSION);
}

static unsigned listened_to(void)
{
    return module->listened_to();
}

static void emit(enum rs_event_type type, const struct rs_event *event)
{
    module->emit(type, event);
}

const struct rs_provider rs_provider_lttng = {open_module, listened_to, emit};
