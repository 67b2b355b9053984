/* Starts the samplers that RANKSCOPE_EVIDENCE names, and keeps them told of the rank. Only the collector calls these.
 */
#pragma once

#include "format/rsc/block.h"
#include "plugin/evidence/sampler.h"

/* It begins as zeros, and is never freed. */
struct rs_samplers {
    struct rs_rank_status status;
    bool has_started;
    struct rs_sampler stacks;
    struct rs_sampler host;
    struct rs_sampler ports;
    struct rs_sampler gpus[RS_RSC_MAX_STREAMS];
};

/* Nothing starts before the process first has a rank that is being recorded. */
void rs_samplers_update(struct rs_samplers *samplers, bool is_recorded, bool made_progress);
/* Does nothing if the GPU is unknown, or is being read already. */
void rs_samplers_watch_gpu(struct rs_samplers *samplers, uint16_t local_rank, const struct rs_gpu *gpu);
