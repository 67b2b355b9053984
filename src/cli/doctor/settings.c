/* Variables that are misspelt, have bad values, or would disappoint. */
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/doctor/checks.h"

#include <ctype.h>
#include <sys/stat.h>
#include <unistd.h>

#define LONGEST_NAME 64

static void complain(void *checkup, const char *message)
{
    rs_check_fix(rs_check(checkup, RS_CHECK_PROBLEM, "%s", message),
                 "correct or unset it; 'rankscope man' lists the settings");
}

/* For a name that the plugin would pass over in silence, since it does not begin as its settings do. */
static const char *name_meant_by(const char *name)
{
    char upper[LONGEST_NAME];
    rs_text_copy(upper, sizeof upper, name);
    for (char *at = upper; *at != '\0'; at++) {
        *at = (char)toupper((unsigned char)*at);
    }
    if (rs_looks_like(upper, "NCCL_PROFILER_PLUGIN")) {
        return "NCCL_PROFILER_PLUGIN";
    }
    const struct rs_option *option = rs_options_suggest(rs_setting_options, upper);
    return option != NULL && !rs_starts_with(name, RS_SETTING_PREFIX) ? option->name : NULL;
}

static void check_other_names(struct rs_checkup *checkup)
{
    for (char **variable = environ; *variable != NULL; variable++) {
        const char *name = rs_intern_bytes(*variable, strcspn(*variable, "="));
        const char *meant = name_meant_by(name);
        if (meant != NULL && getenv(meant) == NULL) {
            rs_check_fix(rs_check(checkup, RS_CHECK_PROBLEM, "%s is not a setting", name), "call it %s", meant);
        }
    }
}

static void check_values(struct rs_checkup *checkup, const struct rs_settings *settings)
{
    if (settings->level == RS_LEVEL_OFF) {
        rs_check_fix(rs_check(checkup, RS_CHECK_WARNING, "RANKSCOPE_LEVEL=off records no operations"),
                     "unset it, or raise the level later with 'rankscope ctl'");
    }
    struct stat status;
    if (settings->socket != NULL && (stat(settings->socket, &status) != 0 || !S_ISSOCK(status.st_mode))) {
        rs_check_fix(rs_check(checkup, RS_CHECK_WARNING, "RANKSCOPE_SOCKET=%s is not a socket yet", settings->socket),
                     "start its listener before the job, or unset it");
    }
}

struct rs_settings rs_check_settings(struct rs_checkup *checkup)
{
    checkup->topic = "settings";
    struct rs_settings settings;
    rs_settings_read(&settings, complain, checkup);
    check_other_names(checkup);
    check_values(checkup, &settings);
    rs_check(checkup, RS_CHECK_OK, "level %s, up to %s of trace for each process", rs_level_names[settings.level],
             rs_show_bytes(settings.max_bytes).text);
    return settings;
}
