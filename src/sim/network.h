/* How long transfers take, and what their links between hosts show. */
#pragma once

#include "sim/plan.h"
#include "sim/routes.h"

/* One operation of a group, as the network sees it. */
struct rs_transfer {
    struct rs_sim_group group;
    const struct rs_instruction *instruction;
    int64_t step;
    int64_t number;   /* among the group's operations */
    int64_t begin_ns; /* when the last member arrived */
};

typedef RS_VEC(struct rs_child) rs_sim_children;

int64_t rs_transfer_ns(const struct rs_plan *plan, const struct rs_transfer *transfer);
/* How much later than `transfer_ns` one member may see the end. */
int64_t rs_transfer_end_spread_ns(const struct rs_plan *plan, int64_t transfer_ns);
bool rs_transfer_changed_algo(const struct rs_plan *plan, enum rs_axis axis, int64_t step);

/* Adds a member's proxy operations and their steps. */
void rs_add_link_children(const struct rs_plan *plan, const struct rs_transfer *transfer, int32_t rank,
                          const struct rs_op *op, rs_sim_children *children);
/* The same for an operation that never ends. `stalled` says that all members arrived. */
void rs_add_stuck_children(const struct rs_plan *plan, const struct rs_transfer *transfer, int32_t rank,
                           const struct rs_op *op, bool stalled, rs_sim_children *children);
