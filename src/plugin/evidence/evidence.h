/* Starts the sources that RANKSCOPE_EVIDENCE names, and keeps them told of the rank. Only the collector calls these. */
#pragma once

#include "format/rsc/block.h"
#include "plugin/evidence/source.h"

/* It begins as zeros, and is never freed. */
struct rs_evidence {
    struct rs_rank_status status;
    bool has_started;
    struct rs_source stacks;
    struct rs_source host;
    struct rs_source ports;
    struct rs_source gpus[RS_RSC_MAX_STREAMS];
};

/* Nothing starts before the process first has a rank that is being recorded. */
void rs_evidence_update(struct rs_evidence *evidence, bool is_recorded, bool made_progress);
/* Does nothing if the GPU is unknown, or is being read already. */
void rs_evidence_watch_gpu(struct rs_evidence *evidence, uint16_t local_rank, const struct rs_gpu *gpu);
