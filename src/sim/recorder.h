/* Turns what a simulated rank does into its operations, on true time from 0. */
#pragma once

#include "model/rank.h"
#include "sim/network.h"
#include "sim/work.h"

#define RS_SIM_KINDS (RS_OP_BARRIER + 1)

struct rs_sim_recorder {
    struct rs_rank *rank;
    uint32_t comms[RS_AXES];
    int64_t next_seq[RS_AXES][RS_SIM_KINDS];
};

void rs_sim_recorder_start(struct rs_sim_recorder *recorder, const struct rs_plan *plan, int32_t rank,
                           struct rs_rank *record);
/* Gives the operation's place in the rank's list. `is_wrong` makes it the mismatch of the plan. */
uint32_t rs_record_enqueue(struct rs_sim_recorder *recorder, const struct rs_plan *plan, const struct rs_work *work,
                           int64_t ns, bool is_wrong);
/* Appends to the operation's children, and empties `children`. */
void rs_record_children(struct rs_sim_recorder *recorder, uint32_t place, rs_sim_children *children);
