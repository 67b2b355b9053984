/* How long a rank's own work takes, with its jitter and its share of the fault. */
#pragma once

#include "sim/plan.h"

/* One instruction as one rank runs it. */
struct rs_work {
    const struct rs_instruction *instruction;
    int32_t rank;
    int32_t step;
    int64_t number; /* among all that the rank has run */
};

int64_t rs_work_host_ns(const struct rs_plan *plan, const struct rs_work *work);
int64_t rs_work_compute_ns(const struct rs_plan *plan, const struct rs_work *work);
/* From when an operation may start to when it does. */
int64_t rs_work_launch_ns(const struct rs_plan *plan, const struct rs_work *work);
/* Whether the rank leaves the instruction out in this step. */
bool rs_work_is_left_out(const struct rs_plan *plan, const struct rs_work *work);
/* The size of an operation whose members all give the same; of an all-to-all, what its busiest member moves. */
int64_t rs_work_bytes(const struct rs_plan *plan, const struct rs_work *work);
/* The tokens that one expert of the rank's group gets, over an even share. */
double rs_work_token_share(const struct rs_plan *plan, const struct rs_work *work, int32_t expert);
