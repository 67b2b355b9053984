/* How commands talk to the person running them. Messages go to standard error, with control characters removed. */
#pragma once

#include "base/out.h"

/* True only on a terminal, and never under NO_COLOR or TERM=dumb. */
bool rs_wants_colour(int fd);

/* Prints "rankscope: ...". */
void rs_say(const char *format, ...) RS_PRINTF(1, 2);
void rs_warn(const char *text);
/* Each prints its message and returns the exit status that goes with it. `command` may be NULL. */
int rs_failure(const struct rs_error *error);
int rs_usage_error(const char *command, const char *format, ...) RS_PRINTF(2, 3);

struct rs_out rs_stdout(void);
/* Closes `out`, and returns `status` unless the output could not be written. */
int rs_finish(struct rs_out *out, int status);
