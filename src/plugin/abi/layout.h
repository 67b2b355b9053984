/* Where each field lies in an event's descriptor, in bytes, on LP64. An offset of 0 means that a version lacks it. */
#pragma once

#include "plugin/abi/nccl.h"

#include <string.h>

#define RS_LARGEST_DESCRIPTOR 136

/* The same in every version that has the event. */
enum rs_nccl_offset {
    RS_AT_PARENT = 8,
    RS_AT_RANK = 16,

    RS_AT_COLL_IS_SYMMETRIC = 120,

    RS_AT_PROXY_PID = 24,
    RS_AT_PROXY_CHANNEL = 28,
    RS_AT_PROXY_PEER = 32,
    RS_AT_PROXY_STEPS = 36,
    RS_AT_PROXY_IS_SEND = 44,
    RS_AT_STEP_NUMBER = 24,
    RS_AT_NET_ID = 24,

    RS_AT_KERNEL_CHANNEL = 24,
    RS_AT_KERNEL_STAMP = 32,
    RS_AT_PHASE_NUMBER = 25,
    RS_AT_PHASE_STAMP = 40,

    RS_AT_GROUP_API_CAPTURED = 24,
    RS_AT_API_FUNC = 24,
    RS_AT_API_COUNT = 32,
    RS_AT_API_DTYPE = 40,
    RS_AT_COLL_API_ROOT = 48,
    RS_AT_COLL_API_CAPTURED = 64,
    RS_AT_COLL_API_TAG = 72,
    RS_AT_P2P_API_CAPTURED = 56,
    RS_AT_LAUNCH_STREAM = 24,

    RS_AT_CE_FUNC = 32,
    RS_AT_CE_COUNT = 56,
    RS_AT_CE_ROOT = 64,
    RS_AT_CE_DTYPE = 72,
    RS_AT_CE_STREAM = 104,
    RS_AT_CE_TAG = 112,

    /* The fork's kernel steps. */
    RS_AT_KERNEL_STEP_IS_SEND = 25,
    RS_AT_KERNEL_STEP_PEER = 26,
    RS_AT_KERNEL_STEP_NUMBER = 28,
    RS_AT_KERNEL_STEP_BYTES = 32,
    RS_AT_KERNEL_STEP_WAITING = 40,
    RS_AT_KERNEL_STEP_READY = 48,
};

/* A Coll or a P2p. `peer` is a Coll's root. */
struct rs_task_layout {
    uint8_t name, hash, seq, func, buffer, count, peer, dtype, channels, algo, proto, group, tag;
};

/* clang-format off */
static const struct rs_task_layout rs_coll_layouts[RS_NEWEST_ABI + 1] = {
    /*     name hash seq func buffer count peer dtype channels algo proto group tag */
    [1] = {24,  32,  40, 48,  56,    72,   80,  84,   104,     106, 107,  0,    0},
    [2] = {24,  32,  40, 48,  56,    72,   80,  88,   104,     112, 120,  0,    0},
    [3] = {24,  32,  40, 48,  56,    72,   80,  88,   96,      104, 112,  0,    0},
    [4] = {0,   0,   24, 32,  40,    56,   64,  72,   80,      88,  96,   0,    0},
    [5] = {0,   0,   24, 32,  40,    56,   64,  72,   80,      88,  96,   104,  0},
    [6] = {0,   0,   24, 32,  40,    56,   64,  72,   80,      88,  96,   104,  0},
    [7] = {0,   0,   24, 32,  40,    56,   64,  72,   80,      88,  96,   104,  128},
};

static const struct rs_task_layout rs_p2p_layouts[RS_NEWEST_ABI + 1] = {
    [1] = {24,  32,  0,  40,  48,    64,   72,  56,   0,       0,   0,    0,    0},
    [2] = {24,  32,  0,  40,  48,    64,   72,  56,   0,       0,   0,    0,    0},
    [3] = {24,  32,  0,  40,  48,    64,   72,  56,   0,       0,   0,    0,    0},
    [4] = {0,   0,   0,  24,  32,    48,   56,  40,   60,      0,   0,    0,    0},
    [5] = {0,   0,   0,  24,  32,    48,   56,  40,   60,      0,   0,    64,   0},
    [6] = {0,   0,   0,  24,  32,    48,   56,  40,   60,      0,   0,    64,   0},
    [7] = {0,   0,   0,  24,  32,    48,   56,  40,   60,      0,   0,    64,   72},
};
/* clang-format on */

/* Version 1 gives places in these lists where later ones give the texts. */
static const char *const rs_v1_funcs[] = {
    "Broadcast", "Reduce", "AllGather", "ReduceScatter", "AllReduce", "SendRecv", "Send", "Recv",
};
static const char *const rs_v1_dtypes[] = {
    "ncclInt8",   "ncclUint8",   "ncclInt32",   "ncclUint32",  "ncclInt64",
    "ncclUint64", "ncclFloat16", "ncclFloat32", "ncclFloat64", "ncclBfloat16",
};
static const char *const rs_v1_algos[] = {"TREE",      "RING", "COLLNET_DIRECT", "COLLNET_CHAIN", "NVLS",
                                          "NVLS_TREE", "PAT"};
static const char *const rs_v1_protos[] = {"LL", "LL128", "SIMPLE"};

/* The field of this C type at this offset; zero if the offset is 0. */
#define RS_FIELD_AT(type, descriptor, offset)                                          \
    __extension__({                                                                    \
        __typeof__(type) rs_field = 0;                                                 \
        if ((offset) != 0) {                                                           \
            memcpy(&rs_field, (const char *)(descriptor) + (offset), sizeof rs_field); \
        }                                                                              \
        rs_field;                                                                      \
    })

static inline uint64_t rs_descriptor_type(int abi, const void *descriptor)
{
    uint64_t type = 0;
    /* The padding after a one-byte type may hold anything. */
    memcpy(&type, descriptor, abi >= RS_ABI_API_EVENTS ? sizeof type : 1);
    return type;
}
