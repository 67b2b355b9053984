/*
 * Puts CUDA events round NCCL's kernel launches, where stamps are spoilt.
 *
 * The end event of a direct launch waits for the thread's next callback. Until NCCL has handed the launch to its proxy
 * the kernel cannot finish, so a CUDA call that waited behind another thread's cudaFree would deadlock the job.
 */
#pragma once

#include "plugin/cuda_events/timing.h"
#include "plugin/table/tables.h"

void *rs_on_kernel_launch(void *context, const void *parent, void *stream);
/* For a captured one. */
void rs_on_kernel_launch_end(const void *handle);

/* In a callback that comes after the hand-over. */
static inline void rs_end_timed_launch(const struct rs_plugin_comm *comm, uint32_t comm_index)
{
    uint32_t api_group = RS_LOAD(comm->timed_api_group);
    if (RS_UNLIKELY(api_group != 0)) {
        rs_timer_stop(comm_index, api_group);
    }
}
