/* What is drawn against the time of the whole run: the heat maps and the steps. */
#include "write/report/sections.h"

#include <math.h>

#define MAX_COLUMNS 128
#define MIN_COLUMNS 24
#define STEPS_PER_COLUMN 2
#define MAX_CELLS (1024 * MAX_COLUMNS)
#define PER_MILLE 1000
#define MAX_STEP_POINTS 1000

/* Nanoseconds by slot and bin. */
struct heat {
    const float *cells;
    size_t row_width;
    size_t bin_count;
    int64_t first_ns;
    int64_t bin_ns;
};

/* Narrow columns would show the rhythm within steps, and hide the trend. */
static size_t count_columns(const struct rs_report *report, const struct heat *heat)
{
    double steps = (double)heat->bin_count * (double)heat->bin_ns / (double)report->step_ns;
    size_t most = RS_MIN(MAX_COLUMNS, MAX_CELLS / report->job->ranks.count);
    return RS_MIN(heat->bin_count, (size_t)fmax(MIN_COLUMNS, fmin((double)most, steps / STEPS_PER_COLUMN)));
}

/* A bin that straddles two columns is shared between them. */
static void put_heat_row(struct rs_json_writer *json, const struct heat *heat, size_t slot, size_t columns)
{
    const float *row = &heat->cells[slot * heat->row_width];
    double width = (double)heat->bin_count / (double)columns;
    for (size_t column = 0; column < columns; column++) {
        double from = (double)column * width;
        double sum_ns = 0;
        for (size_t bin = (size_t)from; bin < heat->bin_count && (double)bin < from + width; bin++) {
            sum_ns += row[bin] * (fmin((double)bin + 1, from + width) - fmax((double)bin, from));
        }
        rs_json_put_whole(json, NULL, PER_MILLE * sum_ns / (width * (double)heat->bin_ns));
    }
}

static void put_heat(struct rs_report *report, const char *key, struct heat heat)
{
    struct rs_json_writer *json = &report->json;
    if (heat.cells == NULL || heat.bin_count == 0) {
        rs_json_put_null(json, key);
        return;
    }
    size_t columns = count_columns(report, &heat);
    rs_json_begin_object(json, key);
    rs_json_put_whole(json, "first_ns", rs_report_time(report, heat.first_ns));
    rs_json_put_whole(json, "column_ns", (double)heat.bin_count * (double)heat.bin_ns / (double)columns);
    rs_json_put_uint(json, "columns", columns);
    rs_json_begin_array(json, "cells");
    for (size_t slot = 0; slot < report->job->ranks.count; slot++) {
        put_heat_row(json, &heat, slot, columns);
    }
    rs_json_end_array(json);
    rs_json_end_object(json);
}

static void put_step_point(struct rs_report *report, const int64_t *starts, size_t count)
{
    double longest_ns = 0;
    for (size_t i = 0; i < count; i++) {
        longest_ns = fmax(longest_ns, rs_report_time(report, starts[i + 1]) - rs_report_time(report, starts[i]));
    }
    double first_ns = rs_report_time(report, starts[0]);
    rs_json_begin_array(&report->json, NULL);
    rs_json_put_whole(&report->json, NULL, first_ns);
    rs_json_put_whole(&report->json, NULL, (rs_report_time(report, starts[count]) - first_ns) / (double)count);
    rs_json_put_whole(&report->json, NULL, longest_ns);
    rs_json_put_uint(&report->json, NULL, count);
    rs_json_end_array(&report->json);
}

static void put_steps(struct rs_report *report)
{
    const rs_times *starts = &report->diagnosis->pace.steps.starts;
    size_t count = starts->count > 0 ? starts->count - 1 : 0;
    size_t merged = count / MAX_STEP_POINTS + 1;
    rs_json_begin_array(&report->json, "steps");
    for (size_t first = 0; first < count; first += merged) {
        put_step_point(report, &starts->items[first], RS_MIN(merged, count - first));
    }
    rs_json_end_array(&report->json);
}

void rs_report_put_history(struct rs_report *report)
{
    const struct rs_slow_result *pace = &report->diagnosis->pace;
    const struct rs_series *waiting = &report->overview->waiting;
    put_heat(report, "cost",
             (struct heat){pace->cost_ns, pace->bin_count, pace->bin_count, pace->first_ns, pace->bin_ns});
    put_heat(report, "waiting",
             (struct heat){waiting->cells.items, waiting->width, waiting->used, waiting->first_ns, waiting->bin_ns});
    put_steps(report);
}
