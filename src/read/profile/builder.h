/*
 * Makes ranks out of what a profiler of GPUs saw: kernels, the host's calls and its ranges. A rank is one process's use
 * of one GPU. All the work must be added first. Names are interned, and times are as the model has them.
 */
#pragma once

#include "read/reader.h"

/* A kernel, a copy or a memset. */
struct rs_gpu_work {
    int64_t process;
    int64_t gpu; /* in any numbering */
    int64_t stream;
    int64_t correlation; /* equal to that of the call that launched it */
    int64_t start_ns;
    int64_t end_ns;
    const char *name;
    bool is_copy;
};

/* A call of the host, or a range that the program marked. */
struct rs_host_range {
    int64_t process;
    int64_t thread;
    int64_t correlation; /* only of a call */
    int64_t start_ns;
    int64_t end_ns;
    const char *name;
};

struct rs_profiled_gpu {
    int64_t process;
    int64_t gpu;
    struct rs_rank *rank; /* the reader fills in its identity */
    bool has_kernels;
};

/* Zeroed at first, but for `document`. */
struct rs_gpu_profile {
    struct rs_document *document;
    RS_VEC(struct rs_profiled_gpu) gpus;

    struct rs_map gpu_places;
    struct rs_map bypasses; /* a kernel's name to its mark */
    struct rs_map labels;   /* a stream to its name */
    struct rs_map details;  /* a GPU and a stream to the value for rs_op.detail */
    struct rs_map launch_places;
    RS_VEC(struct rs_profiled_launch) launches;
    RS_VEC(struct rs_profiled_op) ops;
    RS_VEC(struct rs_profiled_call) collectives;
    RS_VEC(struct rs_host_range) annotations;
    int64_t bypass_count;
    const char *bypass_mark;
    int64_t untimed; /* NCCL's kernels that were left out */
};

void rs_gpu_profile_add_work(struct rs_gpu_profile *profile, const struct rs_gpu_work *work);
/* Whether the call launched one of NCCL's kernels. */
bool rs_gpu_profile_wants_launch(const struct rs_gpu_profile *profile, int64_t process, int64_t correlation);
void rs_gpu_profile_add_launch(struct rs_gpu_profile *profile, const struct rs_host_range *call);
/* One of NCCL's or PyTorch's that names a collective, such as "ncclAllReduce" or "nccl:all_to_all". Takes any. */
void rs_gpu_profile_add_call(struct rs_gpu_profile *profile, const struct rs_host_range *call);
void rs_gpu_profile_add_annotation(struct rs_gpu_profile *profile, const struct rs_host_range *range);
/* Gives the ranks to the document's job and frees the rest. Tells how many there were. */
size_t rs_gpu_profile_finish(struct rs_gpu_profile *profile);
