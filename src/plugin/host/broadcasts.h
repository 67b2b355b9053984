/*
 * NCCL 2.29 to 2.31 can run broadcasts as an all-gather, which parts the host's count of kernels from the GPU's. With
 * kernel events on, ncclCommDestroy can then block or crash. NCCL reads its switch at the first broadcast.
 */
#pragma once

#include "plugin/abi/nccl.h"

#define RS_BROADCAST_SWITCH "NCCL_ALLGATHERV_ENABLE"

/* Switches that off, unless the user has switched it on. Gives whether it is safe to ask for kernel events. */
bool rs_make_broadcasts_safe(const struct rs_nccl_init *first_init);
