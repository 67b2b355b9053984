/*
 * An abort ends a stuck kernel with ordinary stamps, and then looks like a destroy. So an operation that ends after
 * a stall is held back until the job shows that it goes on, and is resolved again if its communicator goes instead.
 */
#pragma once

#include "plugin/collect/unit.h"

/* One round over one backlog, in order. */
struct rs_teardown {
    const struct rs_backlog *backlog;
    const struct rs_round_moment *moment;
    bool is_under_way;
    bool saw_stall; /* an earlier operation is unfinished, or in doubt */
    bool saw_abort;
};

void rs_teardown_review(struct rs_teardown *teardown, struct rs_draft *draft, int64_t enqueue_ns);
