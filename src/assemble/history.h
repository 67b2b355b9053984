/* The recent operations of a live run, by which a hang is judged and what each rank is doing now is shown. */
#pragma once

#include "assemble/reader.h"

struct rs_history_limits {
    int64_t window_ns;
    size_t most_ops; /* of one rank */
};

/* Copies in those that have ended, which are the last of the cursor's rank. */
void rs_history_add(struct rs_cursor *cursor, const struct rs_rank *news, struct rs_history_limits limits);
/*
 * Makes `recent` the reader's job with each rank's history and what it has in flight. It borrows all else from the
 * reader, and holds until that changes. Time is counted back from a rank's own last operation, so that a hung job
 * keeps what led up to the hang.
 */
void rs_history_show(struct rs_run_reader *reader, struct rs_history_limits limits, struct rs_job *recent);
/* Frees what rs_history_show() did not borrow. */
void rs_history_free_shown(struct rs_job *recent);
