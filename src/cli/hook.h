/* Runs the user's command for each line, one at a time and in order, without ever holding up the caller. */
#pragma once

#include "base/vec.h"

#include <sys/types.h>

/* Zeroed but for the command and the time limit, it is idle. */
struct rs_hook {
    const char *command;
    int64_t limit_ns;

    RS_VEC(char *) waiting;
    pid_t running; /* or 0 */
    int64_t started_ns;
};

/* The line reaches the command on its standard input, and nowhere else. */
void rs_hook_send(struct rs_hook *hook, const char *line);
/* Reaps, times out and starts commands. Call it often. */
void rs_hook_tend(struct rs_hook *hook);
/* Waits for what is left to run. */
void rs_hook_finish(struct rs_hook *hook);
