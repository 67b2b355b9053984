/* Turns what a simulated rank does into its operations, on true time from 0. */
#pragma once

#include "model/rank.h"
#include "sim/network.h"
#include "sim/work.h"

#define RS_SIM_KINDS (RS_OP_BARRIER + 1)

#define RS_SIM_NO_OP UINT32_MAX

struct rs_sim_recorder {
    struct rs_rank *rank; /* NULL in a run that is only timed */
    uint32_t comms[RS_AXES];
    int64_t step_start_ns;
    int64_t next_seq[RS_AXES][RS_SIM_KINDS];
};

void rs_sim_recorder_start(struct rs_sim_recorder *recorder, const struct rs_plan *plan, int32_t rank,
                           struct rs_rank *record);
/* Gives the operation's place in the rank's list, or RS_SIM_NO_OP. `is_wrong` makes it the mismatch of the plan. */
uint32_t rs_sim_record_enqueue(struct rs_sim_recorder *recorder, const struct rs_plan *plan, const struct rs_work *work,
                               int64_t ns, bool is_wrong);
void rs_sim_record_start(struct rs_sim_recorder *recorder, uint32_t place, int64_t ns);
struct rs_op *rs_sim_record_end(struct rs_sim_recorder *recorder, const struct rs_plan *plan, uint32_t place,
                                int64_t ns);
/* The host has issued all of that step. */
void rs_sim_record_step(struct rs_sim_recorder *recorder, const struct rs_plan *plan, int64_t step, int64_t ns);
/* Appends to the operation's children, and empties `children`. */
void rs_sim_record_children(struct rs_sim_recorder *recorder, uint32_t place, rs_sim_children *children);

static inline bool rs_sim_is_recorded(const struct rs_plan *plan, const struct rs_work *work)
{
    return work->step >= plan->spec.unrecorded && work->instruction->axis != RS_AXIS_RPC;
}
