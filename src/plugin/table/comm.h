/* One rank's view of one communicator. Entries are reused and never freed, so a late callback finds valid memory. */
#pragma once

#include "plugin/host/gpu.h"
#include "plugin/table/atomics.h"

#define RS_COMM_BITS 12
#define RS_MAX_COMMS (1U << RS_COMM_BITS)
#define RS_MAX_CHANNELS 256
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

struct rs_plugin_comm {
    _Atomic uint8_t state;
    _Atomic uint32_t generation;
    int abi;
    int32_t size; /* RS_UNKNOWN before version 4 */
    struct rs_gpu gpu;

    /* Before version 4 these come with the first operation. The release store of `is_identified` publishes them. */
    _Atomic bool is_identified;
    uint64_t id;
    int32_t rank;
    char name[RS_COMM_NAME_BYTES];

    /* Up to NCCL 2.30, a self-send, an empty share or a graph can leave channels reporting the stamps of earlier
     * operations. */
    _Atomic bool may_lag;
    /* Tasks can come long after their calls return, as on a non-blocking communicator. */
    _Atomic bool defers_tasks;

    /* Written by whichever thread is enqueuing; NCCL allows one at a time for each step of that. */
    _Alignas(RS_CACHE_LINE) _Atomic uint32_t api_groups;
    _Atomic uint32_t open_api_group;
    _Atomic uint32_t launches;
    _Atomic uint32_t ended_launch;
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
