/* Where a GPU's time went, over some stretch. */
#pragma once

#include "base/common.h"

/*
 * Symbol, JSON key and label. The first three add up to the stretch. Hidden communication runs during compute, other
 * communication is what of both kinds is not NCCL's, and the rest add up to the idle time.
 */
#define RS_GPU_PARTS(X)                                                    \
    X(COMPUTE, "compute_ns", "compute")                                    \
    X(EXPOSED, "exposed_comm_ns", "exposed communication")                 \
    X(IDLE, "idle_ns", "idle")                                             \
    X(HIDDEN, "hidden_comm_ns", "hidden communication")                    \
    X(OTHER_COMM, "other_comm_ns", "communication outside NCCL")           \
    X(IDLE_LOADING, "idle_data_loading_ns", "data loading")                \
    X(IDLE_COLLECTING, "idle_garbage_collection_ns", "garbage collection") \
    X(IDLE_OPTIMIZER, "idle_optimizer_ns", "the optimizer")                \
    X(IDLE_ANNOTATED, "idle_annotated_ns", "other annotated code")         \
    X(IDLE_UNANNOTATED, "idle_unannotated_ns", "code with no annotation")  \
    X(IDLE_SHORT_GAPS, "idle_short_gaps_ns", "short gaps between kernels")

#define RS_DECLARE_GPU_PART(symbol, key, label) RS_GPU_##symbol,
enum rs_gpu_part {
    RS_GPU_PARTS(RS_DECLARE_GPU_PART) RS_GPU_PART_COUNT
};

#define RS_GPU_FIRST_IDLE_PART RS_GPU_IDLE_LOADING

struct rs_gpu_split {
    int64_t ns[RS_GPU_PART_COUNT];
};

/* The sum over ranks stops here, so that three parts still add up without overflow. */
static inline int64_t rs_gpu_sum(int64_t a_ns, int64_t b_ns)
{
    const int64_t most_ns = INT64_MAX / 3;
    return b_ns < most_ns - a_ns ? a_ns + b_ns : most_ns;
}

static inline void rs_gpu_split_add(struct rs_gpu_split *sum, const struct rs_gpu_split *more)
{
    for (int part = 0; part < RS_GPU_PART_COUNT; part++) {
        sum->ns[part] = rs_gpu_sum(sum->ns[part], more->ns[part]);
    }
}

static inline int64_t rs_gpu_span(const struct rs_gpu_split *split)
{
    return split->ns[RS_GPU_COMPUTE] + split->ns[RS_GPU_EXPOSED] + split->ns[RS_GPU_IDLE];
}

/* Of the stretch; 0 if that is empty. */
static inline double rs_gpu_share(const struct rs_gpu_split *split, enum rs_gpu_part part)
{
    return (double)split->ns[part] / (double)RS_MAX(rs_gpu_span(split), 1);
}
