/* rankscope man: the man page. */
#include "cli/command.h"
#include "cli/manual/manual.h"
#include "cli/terminal.h"

static int run(const void *settings RS_UNUSED, struct rs_operands operands RS_UNUSED)
{
    struct rs_out out = rs_stdout();
    rs_put_man_page(&out);
    return rs_finish(&out, RS_EXIT_OK);
}

const struct rs_command rs_command_man = {
    .name = "man",
    .topic = RS_TOPIC_SET_UP,
    .summary = "print the man page",
    .description = "Prints the source of rankscope(1), which describes every command and setting.",
    .examples = {{"rankscope man | man -l -", "read it without installing it"}},
    .run = run,
};
