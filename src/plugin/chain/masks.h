/* Which events NCCL would give a plugin with a given version and mask. */
#pragma once

#include "plugin/abi/nccl.h"

/* A plugin of NCCL's own version also gets the types that a fork or RCCL has added. */
static inline int rs_types_known_to(int abi, int nccl_abi)
{
    if (abi == nccl_abi) {
        return ~0;
    }
    if (abi >= RS_ABI_API_EVENTS) {
        return (abi >= RS_ABI_COPY_ENGINES ? RS_NCCL_KERNEL_PHASE : RS_NCCL_CE_COLL) - 1;
    }
    return (abi >= RS_ABI_KERNEL_EVENTS ? RS_NCCL_GROUP_API : RS_NCCL_KERNEL_CH) - 1;
}

/* The types that a mask brings: its own, and their ancestors. */
static inline int rs_with_ancestors(int mask, int abi)
{
    const int phases = abi >= RS_ABI_KERNEL_PHASES ? RS_NCCL_KERNEL_PHASE : 0;
    /* Each rule comes before those of its ancestors. */
    const struct {
        int children;
        int parents;
    } rules[] = {
        {phases, RS_NCCL_KERNEL_CH},
        {RS_NCCL_NET_PLUGIN, RS_NCCL_PROXY_STEP},
        {RS_NCCL_PROXY_STEP, RS_NCCL_PROXY_OP},
        {RS_NCCL_PROXY_OP | RS_NCCL_KERNEL_CH, RS_NCCL_COLL | RS_NCCL_P2P},
        {RS_NCCL_CE_SYNC | RS_NCCL_CE_BATCH, RS_NCCL_CE_COLL},
        {RS_NCCL_CE_COLL, RS_NCCL_COLL_API},
        {RS_NCCL_COLL, RS_NCCL_COLL_API | RS_NCCL_GROUP},
        {RS_NCCL_P2P, RS_NCCL_P2P_API | RS_NCCL_GROUP},
        {RS_NCCL_COLL_API | RS_NCCL_P2P_API | RS_NCCL_KERNEL_LAUNCH | RS_NCCL_GROUP, RS_NCCL_GROUP_API},
    };
    for (size_t i = 0; i < RS_COUNT_OF(rules); i++) {
        mask |= mask & rules[i].children ? rules[i].parents : 0;
    }
    return mask;
}
