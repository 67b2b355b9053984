/* A loop on all the cores that the process may use. No thread outlives it. */
#pragma once

#include "base/common.h"

typedef void rs_loop_body(void *context, size_t index);

/*
 * Calls `body` for each index below `count`, in no fixed order. The body may allocate and intern. A loop inside another
 * runs on its caller's thread. Starting the threads costs some tens of microseconds.
 */
void rs_parallel_for(size_t count, rs_loop_body *body, void *context);
/* How many threads a loop would have at most. A body that needs scratch memory can take one slice of the work each. */
size_t rs_parallel_width(void);
