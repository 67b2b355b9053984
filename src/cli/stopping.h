/* Lets a command that runs until it is stopped finish its round first. */
#pragma once

#include <signal.h>

/* Set by the first SIGINT, SIGTERM or SIGHUP after rs_catch_stops(). */
extern volatile sig_atomic_t rs_is_told_to_stop;

/* A second signal ends the process at once. One that is ignored, as under nohup, stays so. */
void rs_catch_stops(void);
