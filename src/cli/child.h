/* Runs another program as if this one were not in between. */
#pragma once

#include "format/kinds.h"

/* Passes on the signals that are sent to this process, and gives the status that a shell would. */
int rs_run_child(char *const *arguments, struct rs_termination *termination);
