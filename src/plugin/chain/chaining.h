/* What the chain's callbacks share: the two plugins, and each one's context for each communicator. */
#pragma once

#include "plugin/table/tables.h"

/* What a context that NCCL holds stands for. */
struct rs_chained_comm {
    _Atomic uint64_t token; /* that context, or 0 once finalized; its release store publishes the rest */
    void *own;
    void *guests;
    bool has_guest;
    uint64_t id;
    char name[RS_COMM_NAME_BYTES];
    bool is_taken; /* these two belong to the lock */
    uint32_t generation;
};

struct rs_chaining {
    const struct rs_nccl_profiler *_Atomic own;
    _Atomic bool is_active; /* contexts and handles are the chain's; else calls only pass through */
    int abi;                /* NCCL's */
    /* Loaded for as long as any communicator is open. */
    struct rs_nccl_profiler guest;
    int guest_abi;
    int guest_types; /* the bits of its mask that mean anything */
    struct rs_chained_comm *comms;
};

extern struct rs_chaining rs_chaining;

/* NULL unless the context is the chain's and has not been finalized. */
static inline const struct rs_chained_comm *rs_chained_comm_of(const void *context)
{
    if (!rs_token_is(context, RS_TOKEN_CHAINED_COMM)) {
        return NULL;
    }
    const struct rs_chained_comm *comm = &rs_chaining.comms[rs_comm_index(context)];
    return RS_ACQUIRE(comm->token) == (uintptr_t)context ? comm : NULL;
}
