/*
 * The handle through which a program, such as the command or the Python module, uses everything else. It owns the
 * strings that jobs and diagnoses point to, and turns a lack of memory into an error. Handles share nothing.
 */
#pragma once

#include "base/error.h"

struct rs_library;

/* NULL if memory has run out. */
struct rs_library *rs_library_open(void);
/* What was made in its calls must not be used afterwards. */
void rs_library_close(struct rs_library *library);

/*
 * Every other function is called from inside `work`, on any one thread at a time. Fails only if memory runs out, in
 * which case what `work` was building must be left alone, not even freed.
 */
bool rs_library_call(struct rs_library *library, void (*work)(void *argument), void *argument, struct rs_error *error);
