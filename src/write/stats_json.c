#include "write/stats.h"

#include "base/json_writer.h"
#include "write/gpu.h"

#define SCHEMA 1

static void put_sums(struct rs_json_writer *json, const struct rs_stats_sums *sums)
{
    rs_json_put_int(json, "ops", sums->ops);
    rs_json_put_int(json, "time_ns", sums->time_ns);
    rs_json_put_int_or_null(json, "wait_ns", sums->wait_ns, RS_UNKNOWN);
    rs_json_put_int(json, "unfinished", sums->unfinished);
}

static void put_gpu(struct rs_json_writer *json, const struct rs_gpu_rank *rank,
                    const struct rs_gpu_comparison *comparison)
{
    rs_json_begin_object(json, "gpu");
    rs_json_put_gpu_split(json, &rank->split);
    rs_json_put_decimal(json, "kernel_ratio", comparison->kernel_ratio, RS_FIELD_DECIMALS);
    rs_json_put_decimal(json, "median_kernel_ratio", comparison->median_kernel_ratio, RS_FIELD_DECIMALS);
    rs_json_put_decimal(json, "compared_share", comparison->compared_share, RS_FIELD_DECIMALS);
    rs_json_put_decimal(json, "idle_share", comparison->idle_share, RS_FIELD_DECIMALS);
    rs_json_put_decimal(json, "peers_idle_share", comparison->peers_idle_share, RS_FIELD_DECIMALS);
    rs_json_put_gpu_steps(json, rank->steps.items, rank->steps.count);
    rs_json_end_object(json);
}

static void put_rank(struct rs_json_writer *json, const struct rs_stats *stats, const struct rs_rank *rank,
                     int32_t slot)
{
    const struct rs_gpu_rank *gpu = rs_gpu_rank_at(&stats->gpu, slot);
    rs_json_begin_object(json, NULL);
    rs_json_put_int_or_null(json, "rank", rank->who.rank, RS_UNKNOWN);
    rs_json_put_string(json, "host", rank->who.host);
    rs_json_put_int_or_null(json, "device", rank->who.device, RS_UNKNOWN);
    rs_json_put_int_or_null(json, "raw_device", rank->who.raw_device, RS_UNKNOWN);
    put_sums(json, &stats->ranks.items[slot]);
    rs_json_put_int(json, "dropped", rs_rank_dropped(rank));
    if (gpu != NULL) {
        put_gpu(json, gpu, &stats->gpu_comparisons[slot]);
    }
    rs_json_end_object(json);
}

static void put_keys(struct rs_json_writer *json, unsigned by, const struct rs_stats_row *row, const struct rs_job *job)
{
    if (by & RS_BY_OP) {
        rs_json_put_string(json, "op", rs_op_kind_name(row->kind));
    }
    if (by & RS_BY_COMM) {
        struct rs_comm comm = row->comm != RS_NO_COMM ? job->comms.items[row->comm] : (struct rs_comm){0};
        rs_json_put_string(json, "comm", comm.id);
        rs_json_put_string(json, "comm_name", comm.name);
        rs_json_put_int_or_null(json, "comm_size", comm.size, 0);
    }
    if (by & RS_BY_SIZE) {
        rs_json_put_int_or_null(json, "bytes", row->bytes, RS_UNKNOWN);
    }
    if (by & RS_BY_RANK) {
        rs_json_put_int_or_null(json, "rank", job->ranks.items[row->slot]->who.rank, RS_UNKNOWN);
    }
}

static void put_row(struct rs_json_writer *json, unsigned by, const struct rs_stats_row *row, const struct rs_job *job)
{
    rs_json_begin_object(json, NULL);
    put_keys(json, by, row, job);
    put_sums(json, &row->sums);
    rs_json_put_int_or_null(json, "p50_ns", row->p50_ns, RS_UNKNOWN);
    rs_json_put_int_or_null(json, "p99_ns", row->p99_ns, RS_UNKNOWN);
    rs_json_put_int_or_null(json, "max_ns", row->max_ns, RS_UNKNOWN);
    rs_json_put_decimal(json, "algbw_gbs", rs_stats_gbs(row->algorithm), RS_FIELD_DECIMALS);
    rs_json_put_decimal(json, "busbw_gbs", rs_stats_gbs(row->bus), RS_FIELD_DECIMALS);
    rs_json_end_object(json);
}

void rs_write_stats_json(struct rs_out *out, const struct rs_stats *stats, const struct rs_job *job)
{
    struct rs_json_writer json = {.out = out};
    rs_json_begin_object(&json, NULL);
    rs_json_put_int(&json, "schema", SCHEMA);
    rs_json_put_int(&json, "matched", stats->matched);
    rs_json_begin_array(&json, "ranks");
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        put_rank(&json, stats, job->ranks.items[slot], (int32_t)slot);
    }
    rs_json_end_array(&json);
    rs_json_begin_array(&json, "rows");
    RS_VEC_FOR (row, &stats->rows) {
        put_row(&json, stats->by, row, job);
    }
    rs_json_end_array(&json);
    rs_json_put_gpu_time(&json, &stats->gpu, SIZE_MAX);
    rs_json_begin_array(&json, "notes");
    RS_VEC_FOR (note, &job->notes) {
        rs_json_put_string(&json, NULL, note->text);
    }
    rs_json_end_array(&json);
    rs_json_end_object(&json);
    rs_put_char(out, '\n');
}
