/* What a command does when it is told to stop. */
#pragma once

#include <signal.h>

/* Set by the first SIGINT, SIGTERM or SIGHUP after rs_catch_stops(). */
extern volatile sig_atomic_t rs_is_told_to_stop;

/* A second signal ends the process at once. One that is ignored, as under nohup, stays so. */
void rs_catch_stops(void);
/* For the other commands: those signals remove this file before they end the process. */
void rs_remove_if_stopped(const char *path);
