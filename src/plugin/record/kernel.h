/* The callbacks of the thread that polls the GPU. A stop without RS_NO_STAMP brings the time of the end. */
#pragma once

#include "plugin/record/parts.h"

void *rs_on_channel_start(void *parent, uint8_t channel, uint64_t stamp);
void rs_on_channel_stop(void *handle, uint64_t stamp);

void *rs_on_kernel_phase(void *parent, uint8_t phase, uint64_t stamp);
/* `waiting` is 0 if the step did not wait. */
void *rs_on_kernel_step(void *parent, const struct rs_transfer_event *event, uint32_t bytes, uint64_t waiting,
                        uint64_t ready);
void rs_on_kernel_part_stop(void *handle, uint64_t stamp);
