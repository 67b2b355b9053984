#include "write/gpu.h"

#define KEY(symbol, key, label) key,
const char *const rs_gpu_part_keys[] = {RS_GPU_PARTS(KEY)};

void rs_json_put_gpu_split(struct rs_json_writer *json, const struct rs_gpu_split *split)
{
    for (int part = 0; part < RS_GPU_PART_COUNT; part++) {
        rs_json_put_int(json, rs_gpu_part_keys[part], split->ns[part]);
    }
}

void rs_json_put_gpu_steps(struct rs_json_writer *json, const struct rs_gpu_step *steps, size_t count)
{
    rs_json_begin_array(json, "steps");
    for (size_t i = 0; i < count; i++) {
        rs_json_begin_object(json, NULL);
        rs_json_put_int(json, "step", steps[i].number);
        rs_json_put_int(json, "ranks", steps[i].ranks);
        rs_json_put_gpu_split(json, &steps[i].split);
        rs_json_end_object(json);
    }
    rs_json_end_array(json);
}

static void put_collective(struct rs_json_writer *json, const struct rs_gpu_collective *collective)
{
    rs_json_begin_object(json, NULL);
    rs_json_put_string(json, "op", collective->name);
    rs_json_put_string(json, "comm_name", collective->comm_name);
    rs_json_put_int_or_null(json, "comm_size", collective->comm_size, RS_UNKNOWN);
    rs_json_put_decimal(json, "bytes", rs_gpu_mean_bytes(collective), 0);
    rs_json_put_int(json, "ops", collective->count);
    rs_json_put_int(json, "time_ns", collective->time_ns);
    rs_json_put_int(json, "exposed_ns", collective->exposed_ns);
    rs_json_put_int_or_null(json, "wait_ns", collective->wait_ns, RS_UNKNOWN);
    rs_json_put_decimal(json, "busbw_gbs", rs_gpu_bus_gbs(collective), RS_FIELD_DECIMALS);
    rs_json_put_string(json, "call", collective->call);
    rs_json_end_object(json);
}

void rs_json_put_gpu_time(struct rs_json_writer *json, const struct rs_gpu_time *gpu, size_t top)
{
    if (gpu->ranks.count == 0) {
        return;
    }
    rs_json_begin_object(json, "gpu");
    rs_json_put_string(json, "summary", rs_show_gpu_time(gpu));
    rs_json_put_uint(json, "ranks", gpu->ranks.count);
    rs_json_put_gpu_split(json, &gpu->total);
    rs_json_begin_array(json, "collectives");
    for (size_t i = 0; i < RS_MIN(gpu->collectives.count, top); i++) {
        put_collective(json, &gpu->collectives.items[i]);
    }
    rs_json_end_array(json);
    rs_json_begin_array(json, "idle_during");
    for (size_t i = 0; i < RS_MIN(gpu->idle_activities.count, top); i++) {
        rs_json_begin_object(json, NULL);
        rs_json_put_string(json, "name", gpu->idle_activities.items[i].name);
        rs_json_put_int(json, "idle_ns", gpu->idle_activities.items[i].idle_ns);
        rs_json_end_object(json);
    }
    rs_json_end_array(json);
    rs_json_end_object(json);
}
