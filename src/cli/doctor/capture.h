/* Runs what may crash or stall in a child process, and collects what it prints. */
#pragma once

#include "base/out.h"

/* Its result is the child's exit status. */
typedef int rs_child_work(const void *context);

/* Fails unless the child ends soon and with status 0. Standard output and standard error both go to `output`. */
bool rs_capture(rs_child_work *work, const void *context, struct rs_out *output, struct rs_error *error);
/* The rest of the first line of `output` that begins with `prefix`, interned; or NULL. */
const char *rs_captured_line(struct rs_out *output, const char *prefix);
