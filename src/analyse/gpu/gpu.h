/* Works out the GPUs' time, from input that shows their kernels. */
#pragma once

#include "analyse/gpu/result.h"
#include "analyse/match.h"

/* Takes each window's operations in turn. */
void rs_gpu_time_add(struct rs_gpu_time *gpu, const struct rs_match *window);
/* Call it once, with the last window, which has all kernels, steps and activities. */
void rs_gpu_time_finish(struct rs_gpu_time *gpu, const struct rs_job *job);
void rs_gpu_time_free(struct rs_gpu_time *gpu);

/* NULL for a rank that shows no kernels. */
const struct rs_gpu_rank *rs_gpu_rank_at(const struct rs_gpu_time *gpu, int32_t slot);

/* Whether it ran on a GPU, at times that can be used. */
static inline bool rs_compute_is_on_gpu(const struct rs_compute *work)
{
    return work->kind != RS_COMPUTE_OPERATOR && work->start_ns >= 0 && work->end_ns >= work->start_ns;
}
