/* The collector's account of one rank of this process. */
#pragma once

#include "plugin/collect/gpu_clock.h"
#include "plugin/collect/watchdog.h"
#include "plugin/output/stream.h"
#include "plugin/table/comm.h"

struct rs_local_rank {
    struct rs_stream stream;
    struct rs_gpu gpu;
    struct rs_gpu_clock clock;
    struct rs_watchdog watchdog;
    int open_comms; /* these two are about NCCL's */
    bool has_had_comm;
    /* Its place in the largest communicator so far, which stands in for a global rank. */
    int32_t widest_rank;
    int32_t widest_size;
    int64_t latest_finished_enqueue_ns; /* on any communicator */
    bool has_kernel_events;
    bool has_proxy_events;
};
