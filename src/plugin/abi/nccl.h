/* NCCL's and RCCL's profiler interface, versions 1 to 7: its constants and the struct that a plugin exports. */
#pragma once

#include "base/common.h"

#define RS_NEWEST_ABI 7
#define RS_PROFILER_NAME "rankscope"

/* The version that first has each thing. */
enum {
    RS_ABI_NAMES_AS_TEXT = 2,
    RS_ABI_KERNEL_EVENTS = 3,
    RS_ABI_GPU_STAMPS = 4, /* and the communicator's identity at init */
    RS_ABI_API_EVENTS = 5, /* and a 64-bit type */
    RS_ABI_COPY_ENGINES = 6,
    RS_ABI_KERNEL_PHASES = 7,
};

/* Event types, which are also the bits of the activation mask. */
enum rs_nccl_type {
    RS_NCCL_GROUP = 1 << 0, /* one kernel launch */
    RS_NCCL_COLL = 1 << 1,
    RS_NCCL_P2P = 1 << 2,
    RS_NCCL_PROXY_OP = 1 << 3,
    RS_NCCL_PROXY_STEP = 1 << 4,
    RS_NCCL_PROXY_CTRL = 1 << 5,
    RS_NCCL_KERNEL_CH = 1 << 6,
    RS_NCCL_NET_PLUGIN = 1 << 7,
    RS_NCCL_GROUP_API = 1 << 8,
    RS_NCCL_COLL_API = 1 << 9,
    RS_NCCL_P2P_API = 1 << 10,
    RS_NCCL_KERNEL_LAUNCH = 1 << 11,
    RS_NCCL_CE_COLL = 1 << 12,
    RS_NCCL_CE_SYNC = 1 << 13,
    RS_NCCL_CE_BATCH = 1 << 14,
    RS_NCCL_KERNEL_PHASE = 1 << 15, /* version 7; RCCL's version 6 gives the bit another meaning */
};

enum rs_nccl_state {
    RS_NCCL_STEP_SEND_GPU_WAIT = 8,
    RS_NCCL_STEP_SEND_WAIT = 9,
    RS_NCCL_STEP_RECV_WAIT = 10,
    RS_NCCL_STEP_RECV_FLUSH_WAIT = 11,
    RS_NCCL_STEP_RECV_GPU_WAIT = 12,
    RS_NCCL_CTRL_IDLE = 13,       /* the first of the proxy thread's own */
    RS_NCCL_CTRL_APPEND_END = 18, /* and the last */
    RS_NCCL_STEP_SEND_PEER_WAIT = 20,
    RS_NCCL_KERNEL_CH_STOP = 22,
    RS_NCCL_KERNEL_PHASE_STOP = 31,
};

typedef void rs_nccl_logger(int level, unsigned long flags, const char *file, int line, const char *format, ...);

/* Every function returns 0 for success. */
struct rs_nccl_profiler {
    const char *name;
    union {
        int (*init_v1)(void **context, int *mask);
        int (*init_v4)(void **context, int *mask, const char *name, uint64_t id, int nodes, int ranks, int rank,
                       rs_nccl_logger *log);
        int (*init_v5)(void **context, uint64_t id, int *mask, const char *name, int nodes, int ranks, int rank,
                       rs_nccl_logger *log);
    };
    int (*start_event)(void *context, void **handle, void *descriptor);
    int (*stop_event)(void *handle);
    int (*record_state)(void *handle, int state, void *arguments);
    int (*finalize)(void *context);
};

/* The arguments of any version's init. Before version 4 there is only the mask. */
struct rs_nccl_init {
    int abi;
    int *mask;
    uint64_t id;
    const char *name;
    int nodes;
    int ranks;
    int rank;
    rs_nccl_logger *log;
};
