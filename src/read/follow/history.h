/* Keeps one rank's record to its recent past. */
#pragma once

#include "model/rank.h"

struct rs_history_limits {
    int64_t window_ns;
    size_t most_ops;
};

/* What counts against `most_ops`. */
size_t rs_history_weight(const struct rs_rank *rank);
/* Copies in what `news` holds. */
void rs_history_append(struct rs_rank *rank, const struct rs_rank *news);
/* Time is counted back from the rank's own last finished operation, so a hung job keeps what led up to the hang. */
void rs_history_trim(struct rs_rank *rank, struct rs_history_limits limits);
void rs_history_drop_in_flight(struct rs_rank *rank);
