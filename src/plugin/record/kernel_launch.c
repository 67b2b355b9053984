#include "plugin/record/kernel_launch.h"

#include "plugin/record/filling.h"

/* With a send and a receive for every rank, it probably has a send to self. */
static bool is_first_all_to_all(const struct rs_plugin_comm *comm)
{
    const struct rs_unlaunched_p2p *calls = &comm->unlaunched;
    return rs_comm_can_lag(comm) && RS_LOAD(comm->p2p_group) == 0 && RS_LOAD(calls->sends) >= comm->size &&
           RS_LOAD(calls->receives) >= comm->size;
}

void *rs_on_kernel_launch(void *context, const void *parent, void *stream)
{
    struct rs_plugin_comm *comm = rs_comm_of(context);
    uint32_t api_group = rs_api_group_of(parent);
    if (comm == NULL || api_group == 0 || !(RS_LOAD(rs_tables.details) & RS_DETAIL_KERNEL)) {
        return NULL;
    }
    uint32_t index = rs_comm_index(context);
    if (RS_LOAD(comm->is_capturing)) {
        bool is_timed = rs_comm_can_lag(comm) && RS_LOAD(rs_tables.has_kernel_bit) &&
                        rs_timer_start_capture(index, api_group, stream);
        return is_timed ? rs_token(RS_TOKEN_CAPTURED_LAUNCH, index) : NULL;
    }
    if (RS_LOAD(comm->may_lag) || is_first_all_to_all(comm)) {
        rs_end_timed_launch(comm, index);
        bool is_timed = rs_timer_expect(index, RS_TIMED_LAUNCH, api_group) && rs_timer_start(index, stream);
        RS_STORE(comm->timed_api_group, is_timed ? api_group : 0);
    }
    return NULL;
}

void rs_on_kernel_launch_end(const void *handle)
{
    rs_timer_stop_capture(rs_comm_index(handle));
}
