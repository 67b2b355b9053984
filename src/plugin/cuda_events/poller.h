/* The thread that asks CUDA about the timers. It is not the collector, because the driver can block in a hung job. */
#pragma once

#include "base/common.h"

/* Starts it if it has not been. False if it cannot be had. */
bool rs_poller_start(void);
/* Of a new timer. */
void rs_poller_notify(void);
/* Returns once it has looked at every queue afresh, or at the deadline. */
void rs_poller_await_pass(int64_t deadline_ns);
