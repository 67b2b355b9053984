/* rankscope completion: the script that completes commands and options in a shell. */
#include "cli/command.h"
#include "cli/manual/manual.h"
#include "cli/terminal.h"

static int run(const void *settings RS_UNUSED, struct rs_operands operands)
{
    const char *shell = operands.items[0];
    struct rs_out out = rs_stdout();
    if (strcmp(shell, "bash") == 0) {
        rs_put_bash_completion(&out);
    } else if (strcmp(shell, "zsh") == 0) {
        rs_put_zsh_completion(&out);
    } else {
        return rs_usage_error("completion", "'%s' is not bash or zsh", shell);
    }
    return rs_finish(&out, RS_EXIT_OK);
}

const struct rs_command rs_command_completion = {
    .name = "completion",
    .topic = RS_TOPIC_SET_UP,
    .summary = "print the completion script for bash or zsh",
    .description = "Prints the script that completes commands, options and their values. A system-wide installation "
                   "has it in place already.",
    .operands = "bash|zsh",
    .min_operands = 1,
    .max_operands = 1,
    .examples = {{"source <(rankscope completion bash)", "for this shell, or in ~/.bashrc"}},
    .run = run,
};
