/* The thread that turns the callbacks' slots into records. It wakes on a timer, and does no file I/O. */
#pragma once

#include "base/error.h"

bool rs_collector_start(struct rs_error *error);
/* Waits, for a bounded time, until all that has happened is written. After `is_exit` nothing more is recorded. */
void rs_collector_flush(bool is_exit);
/* Does not wait, and does nothing while writing is behind. */
void rs_collector_flush_soon(void);
/* Waits only briefly, and is safe in a signal handler. */
void rs_collector_flush_in_handler(void);
