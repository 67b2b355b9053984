/*
 * Tells a signal that was sent to this process alone from one sent to its whole group, which the kernel does not say. A
 * second process in the group blocks all signals, and is asked whether it has had the same one.
 */
#pragma once

#include "base/common.h"

#include <signal.h>

struct rs_group_signals {
    pid_t pid;
    int socket;
};

/* The signals must be blocked already. `command` is the part of this process's arguments that is the job's. */
struct rs_group_signals rs_group_signals_start(char *const *command);
/* False if that cannot be told. */
bool rs_signal_reached_group(const struct rs_group_signals *group, const siginfo_t *signal);
void rs_group_signals_stop(const struct rs_group_signals *group);
