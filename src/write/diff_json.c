#include "base/json_writer.h"
#include "write/diff.h"
#include "write/gpu.h"

#define SCHEMA 1
#define DECIMALS 4

static const char *const side_keys[RS_SIDES] = {"before", "after"};

static void put_time(struct rs_json_writer *json, struct rs_time_split time, bool with_outside)
{
    rs_json_put_decimal(json, "time_ns", rs_time_split_sum(time), 0);
    if (with_outside) {
        rs_json_put_decimal(json, "outside_ns", time.outside_ns, 0);
    }
    rs_json_put_decimal(json, "wait_ns", time.wait_ns, 0);
    rs_json_put_decimal(json, "transfer_ns", time.transfer_ns, 0);
}

static void put_figures(struct rs_json_writer *json, const struct rs_diff_row *row, bool with_outside)
{
    for (int side = 0; side < RS_SIDES; side++) {
        const struct rs_run_time_row *figures = &row->sides[side];
        if (figures->ops == 0) {
            rs_json_put_null(json, side_keys[side]);
            continue;
        }
        rs_json_begin_object(json, side_keys[side]);
        put_time(json, figures->time, with_outside);
        rs_json_put_decimal(json, "ops", figures->ops, DECIMALS);
        rs_json_put_decimal(json, "bytes", figures->bytes, 0);
        if (!with_outside) {
            rs_json_put_string(json, "algo", rs_name_text(RS_NAMES_ALGO, figures->algo));
            rs_json_put_string(json, "proto", rs_name_text(RS_NAMES_PROTO, figures->proto));
        }
        rs_json_end_object(json);
    }
    rs_json_begin_object(json, "delta");
    put_time(json, row->change, with_outside);
    rs_json_end_object(json);
}

static void put_breakdown(struct rs_json_writer *json, const struct rs_diff *diff, enum rs_breakdown by)
{
    static const char *const list_keys[RS_BREAKDOWNS] = {"by_op", "by_comm", "by_rank"};
    static const char *const label_keys[RS_BREAKDOWNS] = {"op", "comm", "host"};
    rs_json_begin_array(json, list_keys[by]);
    RS_VEC_FOR (row, &diff->rows[by]) {
        rs_json_begin_object(json, NULL);
        if (by == RS_BREAKDOWN_RANK) {
            rs_json_put_int_or_null(json, "rank", row->rank, RS_UNKNOWN);
        }
        rs_json_put_string(json, label_keys[by], row->label);
        put_figures(json, row, by == RS_BREAKDOWN_RANK);
        rs_json_end_object(json);
    }
    rs_json_end_array(json);
}

static void put_run(struct rs_json_writer *json, const struct rs_diff *diff, enum rs_side side)
{
    const struct rs_diff_run *run = &diff->runs[side];
    rs_json_begin_object(json, side_keys[side]);
    rs_json_put_string(json, "path", run->path);
    rs_json_put_int(json, "ranks", rs_diff_ranks(run));
    rs_json_put_decimal(json, "units", diff->units[side], DECIMALS);
    rs_json_put_string(json, "verdict", rs_verdict_name(run->diagnosis.verdict));
    rs_json_put_string(json, "summary", run->diagnosis.summary);
    rs_json_end_object(json);
}

static void put_gpu(struct rs_json_writer *json, const struct rs_diff *diff)
{
    const struct rs_gpu_diff *gpu = &diff->gpu;
    rs_json_begin_object(json, "gpu");
    rs_json_put_string(json, "unit", gpu->is_per_marked_step || diff->is_per_step ? "step" : "run");
    for (int side = 0; side <= RS_SIDES; side++) {
        rs_json_begin_object(json, side < RS_SIDES ? side_keys[side] : "delta");
        for (int part = 0; part < RS_GPU_PART_COUNT; part++) {
            double ns = side < RS_SIDES ? gpu->ns[side][part] : gpu->ns[RS_AFTER][part] - gpu->ns[RS_BEFORE][part];
            rs_json_put_decimal(json, rs_gpu_part_keys[part], ns, 0);
        }
        rs_json_end_object(json);
    }
    rs_json_end_object(json);
}

void rs_write_diff_json(struct rs_out *out, const struct rs_diff *diff)
{
    struct rs_json_writer json = {.out = out};
    rs_json_begin_object(&json, NULL);
    rs_json_put_int(&json, "schema", SCHEMA);
    rs_json_put_decimal(&json, "slowdown", 1 + diff->change, DECIMALS);
    rs_json_put_string(&json, "unit", diff->is_per_step ? "step" : "run");
    put_run(&json, diff, RS_BEFORE);
    put_run(&json, diff, RS_AFTER);
    rs_json_begin_object(&json, "total");
    put_figures(&json, &diff->total, true);
    rs_json_end_object(&json);
    for (int by = 0; by < RS_BREAKDOWNS; by++) {
        put_breakdown(&json, diff, by);
    }
    if (rs_diff_has_gpu(diff->runs)) {
        put_gpu(&json, diff);
    }
    rs_json_begin_array(&json, "notes");
    RS_VEC_FOR (note, &diff->notes) {
        rs_json_put_string(&json, NULL, *note);
    }
    rs_json_end_array(&json);
    rs_json_end_object(&json);
    rs_put_char(out, '\n');
}
