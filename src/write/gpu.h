/* The GPUs' time, as the outputs that show it share it. */
#pragma once

#include "analyse/gpu/gpu.h"
#include "base/json_writer.h"

/* The length of each list where the time is not the main subject. */
#define RS_GPU_BRIEF_LIST 8

/* By enum rs_gpu_part. */
extern const char *const rs_gpu_part_keys[];
extern const char *const rs_gpu_part_labels[];

/* One sentence, or NULL for input without kernels. */
const char *rs_show_gpu_time(const struct rs_gpu_time *gpu);
/* Each table shows at most `top` rows, or all for 0. Nothing is written for input without kernels. */
void rs_write_gpu_text(struct rs_out *out, const struct rs_gpu_time *gpu, size_t top, bool colour);

/* Each writes members into an object that the caller opens and closes. */
void rs_json_put_gpu_split(struct rs_json_writer *json, const struct rs_gpu_split *split);
void rs_json_put_gpu_steps(struct rs_json_writer *json, const struct rs_gpu_step *steps, size_t count);
/* The member "gpu", with the sums over the ranks and the `top` costliest of each list; nothing without kernels. */
void rs_json_put_gpu_time(struct rs_json_writer *json, const struct rs_gpu_time *gpu, size_t top);
