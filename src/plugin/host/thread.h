/* The plugin's own threads. They last as long as the process, which is why the library can never be unloaded. */
#pragma once

#include "base/error.h"

/* Every signal is blocked in it, so it takes none of the job's, and SIGXFSZ and SIGPIPE become plain errors. */
bool rs_thread_start(const char *name, void *(*run)(void *), void *argument, struct rs_error *error);
