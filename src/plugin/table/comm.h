/* One rank's view of one communicator. Entries are reused and never freed, so a late callback finds valid memory. */
#pragma once

#include "plugin/abi/nccl.h"
#include "plugin/host/gpu.h"
#include "plugin/table/atomics.h"

#define RS_COMM_BITS 12
#define RS_MAX_COMMS (1U << RS_COMM_BITS)
#define RS_MAX_CHANNELS 256
/* For a count of lagging channels that is not known. */
#define RS_ANY_CHANNELS (RS_MAX_CHANNELS + 1)
#define RS_COMM_NAME_BYTES 128

/* `init` moves it to OPEN and `finalize` to CLOSING; the collector frees it once it has recorded everything. */
enum rs_comm_state {
    RS_COMM_FREE,
    RS_COMM_OPEN,
    RS_COMM_CLOSING
};

/* What one channel has reported, by which its next stamp is checked. */
struct rs_channel_history {
    _Atomic uint64_t highest_start;
    _Atomic uint32_t launch; /* that gave it */
    _Atomic uint8_t strikes; /* stamps in a row that were no higher */
    _Atomic bool has_repeated;
    _Atomic bool is_distrusted; /* for good; the collector sets it too */
};

/* The sends and receives that have been called since a launch. */
struct rs_unlaunched_p2p {
    _Atomic uint32_t after_launch;
    _Atomic int32_t sends;
    _Atomic int32_t receives;
};

struct rs_plugin_comm {
    _Atomic uint8_t state;
    _Atomic uint32_t generation;
    int abi;
    int32_t size; /* RS_UNKNOWN before version 4 */
    bool spans_hosts;
    struct rs_gpu gpu;

    /* Before version 4 these come with the first operation. The release store of `is_identified` publishes them. */
    _Atomic bool is_identified;
    uint64_t id;
    int32_t rank;
    char name[RS_COMM_NAME_BYTES];

    /* Channels report earlier operations' stamps. The release store of this publishes since when. */
    _Atomic bool may_lag;
    _Atomic uint32_t first_lagging_launch;
    _Atomic uint16_t lagging_channels; /* how many; which ones shows only in their stamps */
    /* Tasks can come long after their calls return, as on a non-blocking communicator. */
    _Atomic bool defers_tasks;

    /* Written by whichever thread is enqueuing; NCCL allows one at a time for each step of that. */
    _Alignas(RS_CACHE_LINE) _Atomic uint32_t api_groups;
    _Atomic uint32_t open_api_group;
    _Atomic uint32_t launches;
    _Atomic uint32_t ended_launch;
    _Atomic bool is_capturing;        /* the latest call was captured in a graph */
    _Atomic uint32_t timed_api_group; /* the latest call's, if CUDA events time it; else 0 */
    struct rs_unlaunched_p2p unlaunched;
    _Atomic uint32_t p2p_api_group; /* the latest with a send or receive, and when that was called */
    _Atomic int64_t p2p_called_ns;
    _Atomic uint64_t p2p_group;  /* the one being launched, whose members share one fate */
    _Atomic uint32_t p2p_launch; /* the latest with a send or receive, and the group that it is counted to */
    _Atomic uint32_t p2p_launched_api_group;
    _Atomic uint8_t p2p_details;
    _Atomic bool p2p_is_dropped;
    _Atomic uint32_t *pair_counts; /* sends then receives, for each peer */
    int32_t peer_limit;
    _Atomic uint32_t dropped;
    _Atomic uint32_t dropped_groups;

    _Alignas(RS_CACHE_LINE) struct rs_channel_history channels[RS_MAX_CHANNELS];
};

/* Launch numbers wrap. */
static inline bool rs_launch_is_after(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) > 0;
}

/* NCCL 2.31 mended the causes. */
static inline bool rs_comm_can_lag(const struct rs_plugin_comm *comm)
{
    return comm->abi < RS_ABI_KERNEL_PHASES;
}
