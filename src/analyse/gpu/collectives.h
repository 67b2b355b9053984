/* Sums up communication kernels by what they carry out, and shares the exposed time among them. */
#pragma once

#include "analyse/gpu/host.h"
#include "analyse/gpu/intervals.h"
#include "analyse/gpu/result.h"
#include "analyse/match.h"

void rs_gpu_add_op(struct rs_gpu_time *gpu, const struct rs_match *window, int32_t slot, const struct rs_op *op);
void rs_gpu_add_other_kernel(struct rs_gpu_time *gpu, int32_t slot, const struct rs_compute *work);

/*
 * Takes one rank's communication kernels, its compute and its host's activities. `calls` keeps the exposed time by
 * collective and call from one rank to the next.
 */
void rs_gpu_charge_exposed(struct rs_gpu_time *gpu, struct rs_map *calls, const struct rs_gpu_kernel *kernels,
                           size_t count, const rs_intervals *compute, const rs_host_stretches *host);
/* After the last rank. */
void rs_gpu_sort_collectives(struct rs_gpu_time *gpu);
