/* rankscope man: the man page. */
#include "cli/command.h"
#include "cli/manual/manual.h"
#include "cli/terminal.h"

struct settings {
    bool markdown;
};

static const struct rs_option options[] = {
    {"markdown", RS_OPTION_FLAG, offsetof(struct settings, markdown), "print the manual's reference page instead"},
    {0},
};

static int run(const void *values, struct rs_operands operands RS_UNUSED)
{
    const struct settings *settings = values;
    struct rs_out out = rs_stdout();
    if (settings->markdown) {
        rs_put_markdown_reference(&out);
    } else {
        rs_put_man_page(&out);
    }
    return rs_finish(&out, RS_EXIT_OK);
}

const struct rs_command rs_command_man = {
    .name = "man",
    .topic = RS_TOPIC_SET_UP,
    .summary = "print the man page",
    .description = "Prints the source of rankscope(1), which describes every command and setting.",
    .groups = {{options, 0}},
    .examples = {{"rankscope man | man -l -", "read it without installing it"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
