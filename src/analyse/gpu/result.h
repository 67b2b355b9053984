/* The GPUs' time: for each rank and step, and by what cost it. */
#pragma once

#include "analyse/gpu/split.h"
#include "base/map.h"
#include "base/vec.h"

#include <math.h>

/* What the GPU did while the host was in a step. */
struct rs_gpu_step {
    int64_t number; /* the profiler's, or else its place among the rank's steps */
    struct rs_gpu_split split;
    int32_t ranks; /* that it sums */
};

struct rs_gpu_rank {
    int32_t slot;
    int32_t rank;
    struct rs_gpu_split split; /* from its first GPU activity to its last */
    RS_VEC(struct rs_gpu_step) steps;
};

/* Communication of one kind, in like groups, of sizes within a factor of two. Figures are sums over the ranks. */
struct rs_gpu_collective {
    const char *name; /* of the operation, or of a kernel that is not NCCL's */
    const char *comm_name;
    int32_t comm_size;
    const char *call; /* the annotation or frame that made the most of its exposed time, or NULL */
    int64_t call_exposed_ns;
    int64_t count;
    int64_t time_ns;
    int64_t exposed_ns; /* kernels that run together share it equally */
    int64_t wait_ns;    /* for other ranks; RS_UNKNOWN if none could be split */
    double bytes;       /* of the `sized` that state a size */
    int64_t sized;
    double bus_bytes; /* and the time in which they moved, which leaves out known waiting */
    double bus_ns;
};

/* An activity of the host during which GPUs were idle. */
struct rs_gpu_idle_activity {
    const char *name;
    int64_t idle_ns;
};

/* One communication kernel, until it is summed up. */
struct rs_gpu_kernel {
    int64_t start_ns;
    int64_t end_ns;
    int64_t enqueue_ns;
    const char *stack;
    int32_t slot;
    uint32_t collective;
};

/* A zeroed one is empty. Once finished it holds nothing of the job's. */
struct rs_gpu_time {
    RS_VEC(struct rs_gpu_rank) ranks; /* those that show kernels, in order of slot; none for most input */
    struct rs_gpu_split total;
    RS_VEC(struct rs_gpu_step) steps;             /* sums over the ranks, in order of number */
    RS_VEC(struct rs_gpu_collective) collectives; /* both have the costliest first */
    RS_VEC(struct rs_gpu_idle_activity) idle_activities;

    RS_VEC(struct rs_gpu_kernel) kernels;
    struct rs_map collective_places;
};

/* Each is NaN if unknown. */
static inline double rs_gpu_mean_bytes(const struct rs_gpu_collective *collective)
{
    return collective->sized > 0 ? collective->bytes / (double)collective->sized : NAN;
}

static inline double rs_gpu_bus_gbs(const struct rs_gpu_collective *collective)
{
    return collective->bus_ns > 0 ? collective->bus_bytes / collective->bus_ns : NAN;
}
