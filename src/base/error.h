/* The one way to fail: fill in the caller's rs_error and return false. Only the command prints it. */
#pragma once

#include "base/common.h"

struct rs_error {
    char message[1024];
};

/* Both return false, so that `return rs_fail(...)` reads well. The second appends the text of errno. */
bool rs_fail(struct rs_error *error, const char *format, ...) RS_PRINTF(2, 3);
bool rs_fail_errno(struct rs_error *error, const char *format, ...) RS_PRINTF(2, 3);
