/* Where targets keep their files, and how they run the real commands without starting a process. */
#pragma once

#include "target.h"

/* Makes an empty folder under $TMPDIR the working one until the process ends, and takes over standard output. */
void rs_sandbox_enter(void);
void rs_sandbox_write(const char *path, const void *data, size_t size);
/* A file, or a folder with all that it holds. */
void rs_sandbox_remove(const char *path);
/* Runs a line such as "stats --json in". Gives its status, and appends what it printed. */
int rs_sandbox_command(const char *line, struct rs_out *printed);
