/* The text of --help, derived from the commands' declarations. */
#pragma once

#include "base/out.h"
#include "cli/command.h"

void rs_put_overview(struct rs_out *out);
/* Returns the exit status. */
int rs_print_command_help(const struct rs_command *command);
/* The option's help with its choices and its default. */
void rs_put_option_meaning(struct rs_out *out, const struct rs_option *option);
