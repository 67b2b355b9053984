/* What lies behind a finding, and what to do about it. The names are part of the public interface. */
#pragma once

#include "base/common.h"

/* Symbol and name. */
#define RS_NEXT_ACTIONS(X)        \
    X(NONE, "none")               \
    X(INVESTIGATE, "investigate") \
    X(RESTART, "restart")         \
    X(REBALANCE, "rebalance")     \
    X(FIX_PROGRAM, "fix_program") \
    X(DRAIN, "drain")

/* Symbol, name and the action that it calls for. */
#define RS_CAUSE_KINDS(X)                                    \
    X(UNKNOWN, "unknown", INVESTIGATE)                       \
    X(DATA_LOADING, "data_loading", FIX_PROGRAM)             \
    X(CHECKPOINT, "checkpoint", FIX_PROGRAM)                 \
    X(GARBAGE_COLLECTION, "garbage_collection", FIX_PROGRAM) \
    X(LOCK, "lock", FIX_PROGRAM)                             \
    X(IO, "io", INVESTIGATE)                                 \
    X(USER_CODE, "user_code", FIX_PROGRAM)                   \
    X(CPU_STARVED, "cpu_starved", INVESTIGATE)               \
    X(MEMORY_PRESSURE, "memory_pressure", INVESTIGATE)       \
    X(EXCEPTION, "exception", FIX_PROGRAM)                   \
    X(SIGNAL, "signal", INVESTIGATE)                         \
    X(OUT_OF_MEMORY, "out_of_memory", FIX_PROGRAM)           \
    X(GPU_THROTTLED, "gpu_throttled", DRAIN)                 \
    X(GPU_ERROR, "gpu_error", DRAIN)                         \
    X(NETWORK_ERROR, "network_error", DRAIN)                 \
    X(HOST_DOWN, "host_down", DRAIN)

#define RS_DECLARE_NEXT_ACTION(symbol, name) RS_NEXT_##symbol,
#define RS_DECLARE_CAUSE_KIND(symbol, name, action) RS_CAUSE_##symbol,

enum rs_next_action {
    RS_NEXT_ACTIONS(RS_DECLARE_NEXT_ACTION)
};
enum rs_cause_kind {
    RS_CAUSE_KINDS(RS_DECLARE_CAUSE_KIND)
};

/* All zero for an unknown cause. Its strings are interned. */
struct rs_cause {
    enum rs_cause_kind kind;
    const char *summary; /* one line, or NULL */
    const char *stack;   /* the culprit's, as in rs_detail, or NULL */
};

const char *rs_cause_kind_name(enum rs_cause_kind kind);
enum rs_next_action rs_cause_action(enum rs_cause_kind kind);
const char *rs_next_action_name(enum rs_next_action action);
/* Whether NVIDIA puts it down to the GPU, its memory, its firmware or NVLink. */
bool rs_xid_is_hardware(int64_t xid);
