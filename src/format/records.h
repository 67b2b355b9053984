/*
 * What is recorded: the plugin writes these, every reader produces them and every analysis consumes them.
 * The numbers of the enumerations are part of the trace format: append, never reorder.
 * Times are Unix nanoseconds on the recording host's clock.
 */
#pragma once

#include "format/names.h"

#define RS_NO_TIME INT64_MIN
/* For a rank, size, count or sequence number that is not known. */
#define RS_UNKNOWN (-1)
/* Limits that every reader enforces, so that nothing after it can overflow or allocate without bound. */
#ifndef RS_MAX_RANKS /* the fuzzers reach a lower one at less cost */
#define RS_MAX_RANKS (1 << 20)
#endif
#define RS_MAX_TIME (INT64_C(1) << 62)
#define RS_MAX_BYTES (INT64_C(1) << 50)

enum rs_state {
    RS_STATE_DONE,     /* finished, or (with RS_TIMING_NONE) of a kind whose end the source never reports */
    RS_STATE_ENQUEUED, /* not seen to start; with RS_TIMING_NONE the source cannot tell whether it did */
    RS_STATE_STARTED,
    RS_STATE_ABORTED, /* started, and was still running when its communicator was torn down */
    RS_STATES
};

/* Where start_ns and end_ns come from. */
enum rs_timing {
    RS_TIMING_NONE,
    RS_TIMING_GPU,         /* the GPU's own clock */
    RS_TIMING_KERNEL_HOST, /* when the host noticed the kernel start and end */
    RS_TIMING_PROXY,       /* the span of the network work */
    RS_TIMING_CUDA_EVENT,
    RS_TIMING_HOST,     /* a host call that blocks, as in gloo */
    RS_TIMING_UNSTATED, /* another tool gave times and did not say */
    RS_TIMINGS
};

/* Symbol and NDJSON key. */
#define RS_OP_FLAGS(X)                                                                                    \
    X(SEQ_INFERRED, "seq_inferred")     /* `seq` comes from aligning the ranks */                         \
    X(SEQ_SHARED, "seq_shared")         /* `seq` counts all kinds together, as PyTorch's does */          \
    X(SUSPECT, "suspect")               /* the times are doubtful and must stay out of blame */           \
    X(DURATION_ONLY, "duration_only")   /* only the difference of start and end means anything */         \
    X(GRAPH, "graph")                   /* a graph replay, so enqueue_ns is not the API call */           \
    X(BYTES_PER_RANK, "bytes_per_rank") /* `bytes` has yet to be multiplied by the communicator's size */ \
    X(ELEMENTS, "bytes_are_elements")   /* `bytes` counts elements, of a type that the source does not give */

#define RS_DECLARE_FLAG_BIT(symbol, key) RS_FLAG_BIT_##symbol,
#define RS_DECLARE_FLAG(symbol, key) RS_FLAG_##symbol = 1 << RS_FLAG_BIT_##symbol,
enum {
    RS_OP_FLAGS(RS_DECLARE_FLAG_BIT) RS_FLAG_BITS
};
enum rs_op_flag {
    RS_OP_FLAGS(RS_DECLARE_FLAG)
};

/* One rank's part in one operation. One cache line. */
struct rs_op {
    int64_t enqueue_ns;
    int64_t start_ns;
    int64_t end_ns;
    /*
     * Per communicator and kind; for send and recv, per sender and receiver. A parent with RS_CHILD_PEER children
     * other than all_to_all counts on its own rank only, and joins other ranks through those children.
     */
    int64_t seq;
    int64_t bytes; /* S, as nccl-tests defines it */
    uint32_t comm; /* a place in the rank's list of memberships */
    union {        /* a rank within the communicator */
        int32_t peer;
        int32_t root;
    };
    uint32_t detail;   /* 0, or 1 plus a place in the rank's list of details */
    uint16_t channels; /* 0 if unknown */
    uint16_t flags;    /* enum rs_op_flag */
    uint8_t kind;      /* these four are numbers from names.h */
    uint8_t dtype;
    uint8_t algo;
    uint8_t proto;
    uint8_t state;  /* enum rs_state */
    uint8_t timing; /* enum rs_timing */
};

#define RS_BLANK_OP                           \
    ((struct rs_op){.enqueue_ns = RS_NO_TIME, \
                    .start_ns = RS_NO_TIME,   \
                    .end_ns = RS_NO_TIME,     \
                    .seq = RS_UNKNOWN,        \
                    .bytes = RS_UNKNOWN,      \
                    .peer = RS_UNKNOWN})

enum rs_child_kind {
    RS_CHILD_PEER,        /* one send or receive of a group; `index` is its sequence number for that pair */
    RS_CHILD_CHANNEL,     /* one channel's span on the GPU */
    RS_CHILD_PHASE,       /* of a channel's kernel; `index` 0 is the first sync, 1 the work, 2 the last sync */
    RS_CHILD_PROXY,       /* network work with one peer on one channel; `index` is its number of steps */
    RS_CHILD_STEP,        /* one transfer of a proxy operation; `index` is its number */
    RS_CHILD_KERNEL_STEP, /* one slice that the GPU moves itself; `index` is its number */
    RS_CHILD_NET_EVENT,   /* from the network plugin; `index` is that plugin's id */
    RS_CHILD_KINDS
};

enum rs_direction {
    RS_DIRECTION_NONE,
    RS_DIRECTION_SEND,
    RS_DIRECTION_RECV,
    RS_DIRECTIONS
};

/* What an unfinished transfer is waiting for. */
enum rs_wait {
    RS_WAIT_NONE,
    RS_WAIT_GPU,
    RS_WAIT_PEER,
    RS_WAIT_WIRE, /* a receiver cannot tell the wire from a sender that has not sent */
    RS_WAITS
};

/* Member, NDJSON key, and the value that means unknown. */
#define RS_CHILD_NUMBERS(X)                     \
    X(start_ns, "start_ns", RS_NO_TIME)         \
    X(end_ns, "end_ns", RS_NO_TIME)             \
    X(bytes, "bytes", RS_UNKNOWN)               \
    X(peer, "peer", RS_UNKNOWN)                 \
    X(channel, "channel", RS_UNKNOWN)           \
    X(index, "index", RS_UNKNOWN)               \
    X(gpu_wait_ns, "gpu_wait_ns", RS_UNKNOWN)   \
    X(peer_wait_ns, "peer_wait_ns", RS_UNKNOWN) \
    X(wire_ns, "wire_ns", RS_UNKNOWN)

/* A part of an operation. It is unfinished if it has a start and no end. */
struct rs_child {
    int64_t start_ns;
    int64_t end_ns;
    int64_t bytes;
    int64_t index;
    int64_t gpu_wait_ns; /* these three split a step's time */
    int64_t peer_wait_ns;
    int64_t wire_ns;
    int32_t peer; /* a rank within the communicator */
    int32_t channel;
    uint8_t kind;      /* enum rs_child_kind */
    uint8_t direction; /* enum rs_direction */
    uint8_t waits_on;  /* enum rs_wait */
};

/* What only some operations have. */
struct rs_detail {
    const struct rs_child *children;
    size_t child_count;
    uint64_t user_tag;  /* 0 if none */
    const char *stack;  /* where it was called from: one frame a line, innermost first */
    const char *stream; /* operations with the same one ran in turn */
};

/* A rank's place in a communicator. */
struct rs_membership {
    const char *id; /* equal on all members; NULL if the source does not say which communicator */
    const char *name;
    int32_t rank;
    int32_t size;
};

enum rs_rank_source {
    RS_RANK_STATED,       /* by the launcher, or in the file */
    RS_RANK_COMMUNICATOR, /* its place in its largest communicator */
    RS_RANK_GUESSED,      /* from a file name, a device number or the order of the files */
    RS_RANK_SOURCES
};

/* Member and NDJSON key. */
#define RS_IDENTITY_TEXTS(X) \
    X(host, "host")          \
    X(job, "job")            \
    X(library, "library")    \
    X(gpu_pci, "gpu_pci")    \
    X(gpu_uuid, "gpu_uuid")  \
    X(gpu_name, "gpu_name")

/* Member, NDJSON key, and the value that means unknown. */
#define RS_IDENTITY_NUMBERS(X)              \
    X(rank, "rank", RS_UNKNOWN)             \
    X(world_size, "world_size", RS_UNKNOWN) \
    X(device, "device", RS_UNKNOWN)         \
    X(raw_device, "raw_device", RS_UNKNOWN) \
    X(pid, "pid", RS_UNKNOWN)               \
    X(attempt, "attempt", RS_UNKNOWN)       \
    X(began_ns, "began_ns", RS_NO_TIME)

/* Who and where a rank is. Unknown texts are NULL. */
struct rs_identity {
    const char *host;
    const char *job;
    const char *library; /* "NCCL 2.27.7" */
    const char *gpu_pci;
    const char *gpu_uuid;
    const char *gpu_name;
    int64_t began_ns; /* when recording began; with host and pid it tells processes apart */
    int32_t rank;
    int32_t world_size;
    int32_t device;
    int32_t raw_device; /* the number in the file, where that is not the true one */
    int32_t pid;
    int32_t attempt;     /* the launcher's count of restarts */
    uint8_t rank_source; /* enum rs_rank_source */
};

/* NDJSON's words for each enumeration, indexed by it. NULL follows the last. */
extern const char *const rs_state_names[];
extern const char *const rs_timing_names[];
extern const char *const rs_child_list_names[];
extern const char *const rs_direction_names[];
extern const char *const rs_wait_names[];
extern const char *const rs_rank_source_names[];

struct rs_child rs_blank_child(enum rs_child_kind kind);
struct rs_identity rs_blank_identity(void);

/* RS_UNKNOWN unless it has both a start and an end. */
static inline int64_t rs_op_duration(const struct rs_op *op)
{
    return op->start_ns == RS_NO_TIME || op->end_ns == RS_NO_TIME ? RS_UNKNOWN : op->end_ns - op->start_ns;
}

/* The time by which an operation is put in order and into a window: its start, else its enqueue, else its end. */
static inline int64_t rs_op_time(const struct rs_op *op)
{
    if (op->start_ns != RS_NO_TIME) {
        return op->start_ns;
    }
    return op->enqueue_ns != RS_NO_TIME ? op->enqueue_ns : op->end_ns;
}

/* For a pass over more operations than the cache holds. The processor's own prefetching stops at every page. */
static inline void rs_op_fetch_ahead(const struct rs_op *op)
{
    const size_t ops_ahead = 48;
    rs_fetch_ahead(op, ops_ahead * sizeof *op);
}

static inline bool rs_kind_has_peer(uint8_t kind)
{
    return kind == RS_OP_SEND || kind == RS_OP_RECV;
}

static inline bool rs_kind_has_root(uint8_t kind)
{
    return kind == RS_OP_BROADCAST || kind == RS_OP_REDUCE || kind == RS_OP_GATHER || kind == RS_OP_SCATTER;
}

/* Whether NCCL's count for this kind is one rank's share, so that S is that times the communicator's size. */
static inline bool rs_kind_counts_per_rank(uint8_t kind)
{
    return kind == RS_OP_ALL_GATHER || kind == RS_OP_REDUCE_SCATTER || kind == RS_OP_ALL_TO_ALL ||
           kind == RS_OP_GATHER || kind == RS_OP_SCATTER;
}

/* Whether no member can finish before every member has started. */
static inline bool rs_kind_synchronises(uint8_t kind)
{
    return kind == RS_OP_ALL_REDUCE || kind == RS_OP_ALL_GATHER || kind == RS_OP_REDUCE_SCATTER ||
           kind == RS_OP_ALL_TO_ALL || kind == RS_OP_BARRIER;
}

/* Bus bandwidth over algorithm bandwidth, as nccl-tests defines it. NaN if it needs a size that is unknown. */
double rs_bus_factor(uint8_t kind, int32_t comm_size);
