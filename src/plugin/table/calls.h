/* What follows from a call and its communicator. */
#pragma once

#include "plugin/table/tables.h"

/* The bytes of `count` elements, or RS_UNKNOWN. */
static inline int64_t rs_call_bytes(const struct rs_nccl_call *call)
{
    int size = rs_dtype_bytes(call->dtype);
    return size > 0 && call->count <= (uint64_t)RS_MAX_BYTES / 16 ? (int64_t)call->count * size : RS_UNKNOWN;
}

/* S, or RS_UNKNOWN. It stays one rank's share if the communicator's size is not known. */
static inline int64_t rs_call_size(const struct rs_plugin_comm *comm, const struct rs_nccl_call *call)
{
    int64_t bytes = rs_call_bytes(call);
    if (bytes == RS_UNKNOWN || !rs_kind_counts_per_rank(call->kind) || comm->size == RS_UNKNOWN) {
        return bytes;
    }
    return bytes <= RS_MAX_BYTES / RS_MAX_RANKS || bytes <= RS_MAX_BYTES / comm->size ? bytes * comm->size : RS_UNKNOWN;
}

static inline bool rs_call_is_self_copy(const struct rs_plugin_comm *comm, const struct rs_nccl_call *call)
{
    return (RS_LOAD(call->flags) & RS_CALL_P2P) && call->peer == comm->rank;
}

/* Whether `channels` is the number that will be reported, and not just a bound. */
static inline bool rs_call_has_exact_channels(const struct rs_plugin_comm *comm, const struct rs_nccl_call *call)
{
    int since = RS_LOAD(call->flags) & RS_CALL_P2P ? RS_ABI_KERNEL_PHASES : RS_ABI_GPU_STAMPS;
    return RS_LOAD(call->channels) > 0 && comm->abi >= since;
}
