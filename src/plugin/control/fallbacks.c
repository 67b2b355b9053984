#include "plugin/control/fallbacks.h"

#include "plugin/control/details.h"
#include "plugin/cuda_events/timing.h"

static bool needs_network(const struct rs_plugin_comm *comm, enum rs_timed_work work)
{
    return comm->spans_hosts && !rs_timers_can_time(work);
}

void rs_note_lag(struct rs_plugin_comm *comm, uint32_t launch, unsigned channels)
{
    if (channels > RS_LOAD(comm->lagging_channels)) {
        RS_STORE(comm->lagging_channels, (uint16_t)channels);
    }
    if (!RS_LOAD(comm->may_lag)) {
        RS_STORE(comm->first_lagging_launch, launch);
        RS_RELEASE(comm->may_lag, true);
        rs_details_want((rs_timers_can_time(RS_TIMED_LAUNCH) ? RS_NCCL_KERNEL_LAUNCH : 0) |
                        (needs_network(comm, RS_TIMED_LAUNCH) ? RS_NCCL_PROXY_OP : 0));
    }
}

void rs_prepare_fallbacks(struct rs_plugin_comm *comm)
{
    if (RS_LOAD(rs_tables.shuns_kernel_bit)) {
        rs_note_lag(comm, RS_LOAD(comm->launches), RS_ANY_CHANNELS);
    } else if (rs_comm_can_lag(comm) && rs_timers_can_time(RS_TIMED_REPLAY)) {
        /* NCCL reads the mask before it reports a call, so at the first capture it would be too late. */
        rs_details_want(RS_NCCL_KERNEL_LAUNCH);
    }
}

void rs_prepare_for_replays(const struct rs_plugin_comm *comm)
{
    if (rs_comm_can_lag(comm) && needs_network(comm, RS_TIMED_REPLAY)) {
        rs_details_want(RS_NCCL_PROXY_OP);
    }
}

void rs_prepare_for_first_sends(const struct rs_plugin_comm *comm)
{
    if (rs_comm_can_lag(comm) && rs_timers_can_time(RS_TIMED_LAUNCH)) {
        rs_details_want_briefly(RS_NCCL_KERNEL_LAUNCH);
    }
}

bool rs_falls_back_on_network(const struct rs_plugin_comm *comm, uint8_t call_flags)
{
    return RS_LOAD(comm->may_lag) &&
           needs_network(comm, call_flags & RS_CALL_REPLAY ? RS_TIMED_REPLAY : RS_TIMED_LAUNCH);
}
