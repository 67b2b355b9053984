/* The callbacks of the proxy thread and of the network plugin. */
#pragma once

#include "plugin/record/parts.h"

void *rs_on_proxy_op(void *parent, int32_t pid, const struct rs_transfer_event *event);
void *rs_on_proxy_step(void *parent, int32_t step);
void *rs_on_net_event(void *parent, int64_t id);
/* `bytes` is the state's argument, or RS_UNKNOWN. */
void rs_on_network_state(void *handle, int state, int64_t bytes);
void rs_on_network_part_stop(void *handle);
