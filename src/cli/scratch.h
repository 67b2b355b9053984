/* A private folder under TMPDIR, for the length of a command. */
#pragma once

#include "base/error.h"

/* Interned; NULL on failure. */
const char *rs_make_scratch(const char *command, struct rs_error *error);
/* With all that it holds. */
void rs_remove_scratch(const char *folder);
