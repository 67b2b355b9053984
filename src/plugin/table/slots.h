/* What the callbacks leave for the collector. Host times are CLOCK_MONOTONIC; a stamp is in the GPU's own units. */
#pragma once

#include "format/records.h"
#include "plugin/table/pool.h"

#define RS_NO_STAMP UINT64_MAX
#define RS_CHANNELS_WITH_A_BIT 64

static inline uint64_t rs_channel_bit(uint8_t channel)
{
    return channel < RS_CHANNELS_WITH_A_BIT ? UINT64_C(1) << channel : 0;
}

static inline int32_t rs_sane_rank(int32_t rank)
{
    return rank >= 0 && rank < RS_MAX_RANKS ? rank : RS_UNKNOWN;
}

/* The enqueuing thread and the collector each move an operation on from CALLED by compare-and-swap. */
enum rs_call_stage {
    RS_STAGE_CALLED,      /* seen at the API only */
    RS_STAGE_HELD,        /* the enqueuing thread has more to do before one of the next two */
    RS_STAGE_TASK,        /* NCCL has handed it to a kernel */
    RS_STAGE_COPY_ENGINE, /* or to the copy engines */
    RS_STAGE_RETIRED,     /* the collector gave up waiting for either */
};

enum rs_call_flag {
    RS_CALL_P2P = 1,
    RS_CALL_REPLAY = 2,  /* of a graph */
    RS_CALL_CAPTURE = 4, /* reported while being captured, which means that its replays will not be */
};

/* One collective, send or receive. Written by the thread that enqueues it. */
struct rs_nccl_call {
    struct rs_slot_head head;
    int64_t enqueue_ns;
    uint64_t count;
    uint64_t user_tag;
    int32_t peer;
    uint32_t api_group; /* 0 if none */
    _Atomic uint16_t comm;
    _Atomic uint8_t details; /* enum rs_detail_bit, as they were when it began; 0 if it is only to be counted */
    uint8_t kind;
    uint8_t dtype;
    _Atomic uint8_t flags; /* enum rs_call_flag */
    _Atomic uint8_t stage; /* its release store publishes what follows */
    _Atomic uint8_t channels;
    int64_t seq;
    _Atomic uint32_t launch;
    uint8_t task_kind; /* NCCL numbers it under this, which may not be what was called */
    uint8_t algo;
    uint8_t proto;
    _Atomic uint8_t told; /* enum rs_task_told */
};

enum rs_kernel_flag {
    RS_KERNEL_SUSPECT = 1,   /* a channel's true end was lost */
    RS_KERNEL_WENT_BACK = 2, /* its start is before an earlier operation's, whose stamps were overwritten */
};

/* Its kernel's channels, folded as they are reported. Written by the thread that polls the GPU. */
struct rs_kernel {
    _Atomic uint32_t generation; /* the rest is left over from another use unless this is the slot's */
    _Atomic uint16_t started;
    _Atomic uint16_t stopped;     /* its release store publishes the end */
    _Atomic uint64_t first_start; /* RS_NO_STAMP until a channel that is trusted starts */
    _Atomic uint64_t latest_start;
    _Atomic uint64_t last_end;       /* 0 until one ends */
    _Atomic int64_t noticed_ns;      /* when every started channel had last stopped */
    _Atomic uint64_t open_channels;  /* a bit for each of the first 64 */
    _Atomic uint64_t stale_channels; /* the same, for those that gave another operation's stamps */
    _Atomic uint8_t first_channel;   /* the one that gave first_start */
    _Atomic uint8_t flags;           /* enum rs_kernel_flag */
};

/* The two threads write different cache lines. */
struct rs_op_slot {
    _Alignas(RS_CACHE_LINE) struct rs_nccl_call call;
    _Alignas(RS_CACHE_LINE) struct rs_kernel kernel;
};

_Static_assert(sizeof(struct rs_op_slot) == 2 * RS_CACHE_LINE, "the table's size is part of the memory budget");

/* A future rs_child, at the deeper levels. Written by the thread that reports it. */
struct rs_part_slot {
    struct rs_slot_head head;
    _Atomic uint64_t op;     /* the token of its operation */
    _Atomic uint64_t parent; /* of a step's proxy operation */
    _Atomic uint64_t start;  /* a stamp for the kernel's parts, and a host time for the network's */
    _Atomic uint64_t end;    /* RS_NO_STAMP until it ends */
    _Atomic int64_t bytes;
    _Atomic int64_t waiting_since_ns;
    _Atomic int64_t waited[RS_WAITS - 1]; /* by enum rs_wait, less one */
    _Atomic int32_t index;
    _Atomic int32_t peer;
    _Atomic uint8_t kind; /* enum rs_child_kind */
    _Atomic uint8_t direction;
    _Atomic uint8_t channel;
    _Atomic uint8_t waits_on;
    _Atomic bool is_stale;
};
