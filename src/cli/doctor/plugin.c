/* Whether NCCL would find this plugin, and what becomes of any other. */
#include "base/environment.h"
#include "base/intern.h"
#include "base/text.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/loader.h"
#include "cli/plugin_path.h"
#include "cli/shell_word.h"

#include <limits.h>

#define SWITCH_ON "start the job with 'rankscope run', or first: eval \"$(rankscope env)\""
#define FIRST_WITH_SHORT_NAMES RS_RELEASE_NUMBER(2, 26, 0)
#define FIRST_WITHOUT_PATHS RS_RELEASE_NUMBER(2, 27, 0)
#define LAST_WITHOUT_PATHS RS_RELEASE_NUMBER(2, 27, 4)
#define FIRST_WITH_LISTS RS_RELEASE_NUMBER(2, 32, 7)

static const char *find_by_short_name(const char *name)
{
    return strchr(name, '/') == NULL ? rs_loader_would_open(rs_intern_format("libnccl-profiler-%s.so", name)) : NULL;
}

static const char *find_by_any_name(const char *name)
{
    const char *path = rs_loader_would_open(name);
    return path != NULL ? path : find_by_short_name(name);
}

/* What is wrong with the form of a name under this release, or NULL. */
static const char *refused_form(const char *name, int version)
{
    if (strchr(name, '/') != NULL) {
        return version >= FIRST_WITHOUT_PATHS && version <= LAST_WITHOUT_PATHS ? "a path" : NULL;
    }
    return version != 0 && version < FIRST_WITH_SHORT_NAMES && strstr(name, ".so") == NULL ? "a short name" : NULL;
}

static const char *check_named(struct rs_checkup *checkup, const char *name, const struct rs_inspected *library,
                               const char *installed)
{
    const char *found = find_by_any_name(name);
    const char *form = refused_form(name, library->version);
    char real[PATH_MAX];
    if (found == NULL || realpath(found, real) == NULL) {
        rs_check(checkup, RS_CHECK_PROBLEM,
                 "NCCL_PROFILER_PLUGIN=%s is not found, and NCCL would go on without it and say nothing", name)
            ->fix = SWITCH_ON;
        return installed;
    }
    if (form != NULL) {
        rs_check(checkup, RS_CHECK_PROBLEM, "%s does not take %s in NCCL_PROFILER_PLUGIN", rs_show_release(library),
                 form)
            ->fix = SWITCH_ON;
    } else if (installed != NULL && strcmp(real, installed) != 0) {
        rs_check(checkup, RS_CHECK_WARNING, "NCCL would load %s, from another installation than this command's", real)
            ->fix = SWITCH_ON;
    } else {
        rs_check(checkup, RS_CHECK_OK, "switched on: %s", real);
    }
    return rs_intern(real);
}

static void check_unnamed(struct rs_checkup *checkup, const rs_plugin_names *names, const struct rs_settings *settings)
{
    if (names->count == 1) {
        rs_check_fix(rs_check(checkup, RS_CHECK_WARNING,
                              "NCCL_PROFILER_PLUGIN names another plugin, %s, and NCCL loads only one",
                              names->items[0]),
                     SWITCH_ON "; %s",
                     settings->chain == NULL ? "both keep the other one, through RANKSCOPE_CHAIN"
                                             : "to keep the other one, name it in RANKSCOPE_CHAIN");
        return;
    }
    rs_check(checkup, RS_CHECK_NOTE, "not switched on in this shell: " SWITCH_ON);
    const char *by_default = rs_variable("NCCL_PROFILER_PLUGIN") == NULL && settings->chain == NULL
                                 ? rs_loader_would_open("libnccl-profiler.so")
                                 : NULL;
    if (by_default != NULL) {
        rs_check_fix(rs_check(checkup, RS_CHECK_WARNING,
                              "NCCL now loads %s by default, and would load rankscope in its place", by_default),
                     "to keep both: export RANKSCOPE_CHAIN=%s", rs_shell_word(by_default));
    }
}

static void check_other(struct rs_checkup *checkup, const char *variable, const char *name)
{
    const char *found = find_by_any_name(name);
    if (found == NULL) {
        rs_check_fix(rs_check(checkup, RS_CHECK_WARNING, "%s, in %s, is not found", name, variable),
                     "give that plugin's whole path");
    } else {
        rs_check(checkup, RS_CHECK_OK, "the job will also load %s", found);
    }
}

static void check_list(struct rs_checkup *checkup, const rs_plugin_names *names, const struct rs_inspected *library)
{
    if (library->version != 0 && library->version < FIRST_WITH_LISTS) {
        rs_check_fix(
            rs_check(checkup, RS_CHECK_PROBLEM,
                     "%s does not take a list in NCCL_PROFILER_PLUGIN, and would load none of them",
                     rs_show_release(library)),
            "name rankscope alone there, and one other plugin in RANKSCOPE_CHAIN; or use NCCL 2.32.7 or later");
        return;
    }
    RS_VEC_FOR (name, names) {
        if (!rs_names_our_plugin(*name)) {
            check_other(checkup, "NCCL_PROFILER_PLUGIN", *name);
        }
    }
}

const char *rs_check_plugin(struct rs_checkup *checkup, const struct rs_inspected *library,
                            const struct rs_settings *settings)
{
    checkup->topic = "plugin";
    struct rs_error error;
    const char *plugin = rs_find_plugin(&error);
    rs_plugin_names names = rs_named_plugins();
    const char *name = rs_our_plugin_name();
    if (name != NULL) {
        plugin = check_named(checkup, name, library, plugin);
    } else if (plugin != NULL) {
        rs_check(checkup, RS_CHECK_OK, "%s", plugin);
        check_unnamed(checkup, &names, settings);
    } else {
        rs_check_fix(rs_check(checkup, RS_CHECK_PROBLEM, "%s", error.message),
                     "keep bin/ and lib/ together when you copy an installation");
    }
    if (settings->chain != NULL) {
        check_other(checkup, "RANKSCOPE_CHAIN", settings->chain);
    }
    if (names.count > 1) {
        check_list(checkup, &names, library);
    }
    RS_VEC_FREE(&names);
    return plugin;
}
