/* Wakes one sleeping thread. Ringing never blocks, and touches no descriptor that the job could have closed. */
#pragma once

#include "base/common.h"
#include "plugin/table/atomics.h"

struct rs_bell {
    _Atomic uint32_t rings;
};

void rs_bell_ring(struct rs_bell *bell);
/* Returns at once if it has rung since `heard` was read from `rings`. INT64_MAX waits for ever. */
void rs_bell_wait(struct rs_bell *bell, uint32_t heard, int64_t until_monotonic_ns);
