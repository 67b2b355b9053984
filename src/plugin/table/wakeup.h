/* Wakes one sleeping thread. Sending never blocks, and touches no descriptor that the job could have closed. */
#pragma once

#include "base/common.h"
#include "plugin/table/atomics.h"

struct rs_wakeup {
    _Atomic uint32_t sent;
};

void rs_wakeup_send(struct rs_wakeup *wakeup);
/* Returns at once if one was sent since `seen` was read from `sent`. INT64_MAX waits for ever. */
void rs_wakeup_wait(struct rs_wakeup *wakeup, uint32_t seen, int64_t until_monotonic_ns);
