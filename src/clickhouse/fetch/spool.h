/* A private temporary folder of numbered files, removed even if a signal ends the process. One at a time. */
#pragma once

#include "base/out.h"

/* Gives its path, under TMPDIR, or NULL. */
char *rs_spool_open(struct rs_error *error);
/* Makes the file if it is new. Numbers start from 0. */
bool rs_spool_append(size_t number, const struct rs_out *content, struct rs_error *error);
/* Does nothing if none is open. */
void rs_spool_close(void);
