/* How each rank's GPU compares with the others', which is evidence of why a rank is late. */
#pragma once

#include "analyse/gpu/gpu.h"

/* Each is NaN where it cannot be known. */
struct rs_gpu_comparison {
    /*
     * The time of its kernels over that of the same ones on its peers: the ranks that ran them about as often. Both
     * ratios are high on a slow GPU. Only the first is on a rank that has more work for some kernels.
     */
    double kernel_ratio;
    double median_kernel_ratio;
    double compared_share; /* of its kernels' time, for which there were peers */
    double idle_share;
    double peers_idle_share; /* the median of all other ranks */
};

/* One for each of the job's slots. Takes the finished time of that job. The caller frees them. */
struct rs_gpu_comparison *rs_gpu_compare_ranks(const struct rs_gpu_time *gpu, const struct rs_job *job);
