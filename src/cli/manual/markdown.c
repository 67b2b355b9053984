/* The manual's reference for commands and settings, in Markdown. */
#include "cli/help.h"
#include "cli/manual/manual.h"
#include "cli/manual/options.h"
#include "format/settings.h"

static void put_escaped(struct rs_out *out, const char *text)
{
    for (const char *at = text; *at != '\0'; at++) {
        if (*at == '\n') {
            rs_put(out, "\n\n");
            at += strspn(at, "\n") - 1;
        } else {
            rs_printf(out, "%s%c", strchr("\\`*<[", *at) != NULL ? "\\" : "", *at);
        }
    }
}

static void put_options(struct rs_out *out, const struct rs_option *options, const char *dashes)
{
    rs_put_char(out, '\n');
    for (const struct rs_option *option = options; option->name != NULL; option++) {
        rs_put(out, "- `");
        if (option->letter != '\0') {
            rs_printf(out, "-%c, ", option->letter);
        }
        rs_printf(out, "%s%s", dashes, option->name);
        if (option->value_name != NULL) {
            rs_printf(out, " %s", option->value_name);
        }
        rs_put(out, "`: ");
        struct rs_out meaning = {0};
        rs_put_option_meaning(&meaning, option);
        put_escaped(out, rs_out_text(&meaning));
        rs_out_free(&meaning);
        rs_put_char(out, '\n');
    }
}

static bool takes(const struct rs_command *command, const struct rs_option *table)
{
    RS_FOR_OPTION_GROUPS(group, command)
    {
        if (group->options == table) {
            return true;
        }
    }
    return false;
}

/* How many of the commands from `first` on take the table. */
static int count_takers(const struct rs_command *const *first, const struct rs_option *table)
{
    int count = 0;
    for (; *first != NULL; first++) {
        count += takes(*first, table);
    }
    return count;
}

static void put_command(struct rs_out *out, const struct rs_command *command)
{
    rs_printf(out, "\n### `%s`\n\n`rankscope %s", command->name, command->name);
    if (command->operands != NULL) {
        rs_printf(out, " %s", command->operands);
    }
    rs_put(out, "`: ");
    put_escaped(out, command->summary);
    rs_put(out, ".\n\n");
    put_escaped(out, command->description);
    rs_put_char(out, '\n');
    bool shares = false;
    RS_FOR_OPTION_GROUPS(group, command)
    {
        if (count_takers(rs_commands, group->options) > 1) {
            shares = true;
        } else {
            put_options(out, group->options, "--");
        }
    }
    rs_put(out, shares ? "- and [shared options](#shared-options)\n" : "");
}

static void put_shared_table(struct rs_out *out, const struct rs_option *table)
{
    const char *before = "\nFor ";
    for (const struct rs_command *const *command = rs_commands; *command != NULL; command++) {
        if (takes(*command, table)) {
            rs_printf(out, "%s`%s`", before, (*command)->name);
            before = ", ";
        }
    }
    rs_put(out, ":\n");
    put_options(out, table, "--");
}

/* Each table is listed where the first command that takes it is met. */
static void put_shared_tables(struct rs_out *out)
{
    for (const struct rs_command *const *command = rs_commands; *command != NULL; command++) {
        RS_FOR_OPTION_GROUPS(group, *command)
        {
            const struct rs_option *table = group->options;
            int takers = count_takers(rs_commands, table);
            if (takers > 1 && count_takers(command, table) == takers) {
                put_shared_table(out, table);
            }
        }
    }
}

void rs_put_markdown_reference(struct rs_out *out)
{
    rs_put(out,
           "# Commands and settings\n\n"
           "`make reference` generates this page from the option tables. `rankscope COMMAND --help` adds examples.\n"
           "Durations take `ns`, `us`, `ms`, `s`, `m`, `h` or `d`. Sizes take `K`, `M`, `G` or `T`, which are binary.\n"
           "\n## Commands\n");
    rs_put_by_topic(out, put_command);
    rs_put(out, "\n## Shared options\n");
    put_shared_tables(out);
    rs_put(out,
           "\n## Settings\n\n"
           "`NCCL_PROFILER_PLUGIN=" RS_PLUGIN_FILE "` switches tracing on. The rest is optional, and each process\n"
           "reads it once, as tracing starts.\n");
    put_options(out, rs_setting_options, "");
}
