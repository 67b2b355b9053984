/* Each rank's and each step's split of the GPUs' time. The sums and the costliest collectives are in the diagnosis. */
#include "write/gpu.h"
#include "write/report/sections.h"

#define MAX_RANKS 2048
/* Of the job, and of all ranks together. */
#define MAX_STEPS 1024

void rs_report_put_gpu(struct rs_report *report)
{
    struct rs_json_writer *json = &report->json;
    const struct rs_gpu_time *gpu = &report->diagnosis->gpu;
    size_t steps_left = MAX_STEPS;
    rs_json_begin_object(json, "gpu");
    rs_json_put_gpu_steps(json, gpu->steps.items, RS_MIN(gpu->steps.count, MAX_STEPS));
    rs_json_begin_array(json, "ranks");
    for (size_t i = 0; i < RS_MIN(gpu->ranks.count, MAX_RANKS); i++) {
        const struct rs_gpu_rank *rank = &gpu->ranks.items[i];
        size_t steps = rank->steps.count <= steps_left ? rank->steps.count : 0;
        steps_left -= steps;
        rs_json_begin_object(json, NULL);
        rs_json_put_int(json, "id", rs_report_rank_id(report->job, rank->slot));
        rs_json_put_gpu_split(json, &rank->split);
        rs_json_put_gpu_steps(json, rank->steps.items, steps);
        rs_json_end_object(json);
    }
    rs_json_end_array(json);
    rs_json_end_object(json);
}
