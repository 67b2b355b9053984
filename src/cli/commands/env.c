/* rankscope env: the lines that switch tracing on in a job script. */
#include "base/intern.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/job_variables.h"
#include "cli/plugin_path.h"
#include "cli/shell_word.h"
#include "cli/terminal.h"

#include <limits.h>
#include <unistd.h>

enum format {
    FORMAT_SH,
    FORMAT_PLAIN,
    FORMAT_JSON,
};

struct settings {
    const char *folder;
    int format;
};

static const char *const format_names[] = {"sh", "plain", "json", NULL};

static const struct rs_option options[] = {
    {"output", RS_OPTION_PATH, offsetof(struct settings, folder), "also set RANKSCOPE_DIR, the folder for the traces",
     "DIR", .letter = 'o'},
    {"format", RS_OPTION_CHOICE, offsetof(struct settings, format), "how to print them", "FORMAT", "sh", format_names},
    {0},
};

/* The search path is extended when the line runs, so the line can be kept in a script. */
static void put_sh(struct rs_out *out, const rs_job_variables *variables)
{
    RS_VEC_FOR (variable, variables) {
        rs_printf(out, "export %s=%s", variable->name, rs_shell_word(variable->value));
        if (variable->is_search_path) {
            rs_printf(out, "\"${%s:+:$%s}\"", variable->name, variable->name);
        }
        rs_put_char(out, '\n');
    }
}

static bool has_control_character(const char *text)
{
    for (size_t length; *text != '\0'; text += RS_MAX(length, 1)) {
        length = rs_utf8_length(text);
        if (length > 0 && rs_steers_terminal(text, length)) {
            return true;
        }
    }
    return false;
}

static bool put_plain(struct rs_out *out, const rs_job_variables *variables, struct rs_error *error)
{
    RS_VEC_FOR (variable, variables) {
        const char *value = rs_job_variable_value(variable);
        if (has_control_character(value)) {
            return rs_fail(error, "%s has a line break or a control character, which only --format sh or json can hold",
                           variable->name);
        }
        rs_printf(out, "%s=%s\n", variable->name, value);
    }
    return true;
}

static void put_json(struct rs_out *out, const rs_job_variables *variables)
{
    struct rs_json_writer json = {out};
    rs_json_begin_object(&json, NULL);
    RS_VEC_FOR (variable, variables) {
        rs_json_put_string(&json, variable->name, rs_job_variable_value(variable));
    }
    rs_json_end_object(&json);
    rs_put_char(out, '\n');
}

static int print(int format, const rs_job_variables *variables)
{
    struct rs_out out = rs_stdout();
    struct rs_error error;
    if (format == FORMAT_SH) {
        put_sh(&out, variables);
    } else if (format == FORMAT_JSON) {
        put_json(&out, variables);
    } else if (!put_plain(&out, variables, &error)) {
        rs_out_free(&out);
        return rs_failure(&error);
    }
    return rs_finish(&out, RS_EXIT_OK);
}

/* Ranks may start in other directories. */
static const char *absolute(const char *path)
{
    char here[PATH_MAX];
    return *path == '/' || getcwd(here, sizeof here) == NULL ? path : rs_intern_format("%s/%s", here, path);
}

static int run(const void *given, struct rs_operands operands RS_UNUSED)
{
    const struct settings *settings = given;
    struct rs_error error;
    const char *plugin = rs_find_plugin(&error);
    if (plugin == NULL) {
        return rs_failure(&error);
    }
    rs_job_variables variables = rs_variables_for_tracing(plugin);
    if (settings->folder != NULL) {
        RS_VEC_PUSH(&variables, (struct rs_job_variable){"RANKSCOPE_DIR", absolute(settings->folder)});
    }
    int status = print(settings->format, &variables);
    RS_VEC_FREE(&variables);
    return status;
}

const struct rs_command rs_command_env = {
    .name = "env",
    .topic = RS_TOPIC_SET_UP,
    .summary = "print the lines that switch tracing on in a job script",
    .description = "Prints the variables that make NCCL or RCCL load the plugin, and Python the PyTorch recorder, as "
                   "'run' sets them. A profiler plugin "
                   "that is already set is kept, through RANKSCOPE_CHAIN.\n\n"
                   "'sh' is for bash, zsh and any POSIX shell. 'plain' is NAME=VALUE without quoting, as in an "
                   "environment file, and 'json' is one object; both include the present search paths.",
    .groups = {{options, 0}},
    .examples = {{"eval \"$(rankscope env)\"", "trace whatever this shell starts"},
                 {"rankscope env -o /shared/traces/run7", "the lines to paste, with a folder"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
