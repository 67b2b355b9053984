/*
 * With RANKSCOPE_CHAIN set, these stand in front of the plugin's own entry points and call a second plugin, the
 * guest, as well. Without it they are never reached, and so cost nothing.
 */
#pragma once

#include "plugin/abi/nccl.h"

/* `own` is the plugin's entry points for the version that NCCL uses. */
int rs_chain_init(const struct rs_nccl_profiler *own, void **context, const struct rs_nccl_init *init);
int rs_chain_start(void *context, void **handle, void *descriptor);
int rs_chain_stop(void *handle);
int rs_chain_state(void *handle, int state, void *arguments);
int rs_chain_finalize(void *context);
