/* Parses a command's arguments by its declaration. */
#pragma once

#include "cli/command.h"

/* Takes the arguments after the command's name, and runs it. */
int rs_command_main(const struct rs_command *command, int count, char **arguments);
