/* `init` and `finalize`, and what happens at fork and exit. Neither can fail: any trouble is one warning. */
#pragma once

#include "plugin/abi/nccl.h"

/* Never NULL. */
void *rs_plugin_open_comm(const struct rs_nccl_init *init);
void rs_plugin_close_comm(void *context);

/* For the PyTorch recorder, which may come before NCCL or without it. */
void rs_plugin_start(void);
bool rs_plugin_is_running(void);
