#include "analyse/diff/diff.h"

#include "base/intern.h"

#include <math.h>

/* Counts differ this much by the steps that either end of a recording cuts through. */
#define COUNT_TOLERANCE 0.25
#define SIZE_TOLERANCE 0.05
#define RARE_SHARE 0.01
/* Of a run's time. Gaps this long hide enough steps to make the rest look longer. */
#define LONG_GAPS_SHARE 0.01
/* With fewer steps than this, counting operations is the finer measure. */
#define MANY_STEPS 6

static bool is_near(double a, double b, double tolerance)
{
    return fabs(a - b) <= tolerance * fmax(a, b);
}

static double per_rank(const struct rs_run_time *run_time, double sum)
{
    return sum / run_time->ranks;
}

static bool has_long_gaps(const struct rs_run_time *run_time)
{
    return run_time->unrecorded_ns > LONG_GAPS_SHARE * rs_time_split_sum(run_time->total.time);
}

/* 0 if the run shows no steps that can be trusted. */
static double steps_of(const struct rs_diff_run *run)
{
    const struct rs_slow_result *pace = &run->diagnosis.pace;
    if (pace->steps.starts.count < 2 || run->run_time.durations_only || has_long_gaps(&run->run_time)) {
        return 0;
    }
    /* The first step holds the start-up, which is left out of the run's time. */
    size_t first = pace->steps.starts.count > 2 ? 1 : 0;
    double span_ns = (double)(*RS_VEC_LAST(&pace->steps.starts) - pace->steps.starts.items[first]);
    double step_ns = span_ns / (double)(pace->steps.starts.count - 1 - first);
    return step_ns > 0 ? per_rank(&run->run_time, rs_time_split_sum(run->run_time.total.time)) / step_ns : 0;
}

static struct rs_run_time_row op_row(const struct rs_run_time *run_time, size_t kind)
{
    const rs_run_time_rows *rows = &run_time->rows[RS_BREAKDOWN_OP];
    return kind < rows->count ? rows->items[kind] : (struct rs_run_time_row){0};
}

/* Whether both have the same operations, of the same sizes, in the same proportions. */
static bool run_same_program(const struct rs_run_time *a, const struct rs_run_time *b)
{
    for (size_t kind = 0; kind < RS_NAMES_PER_SET; kind++) {
        struct rs_run_time_row left = op_row(a, kind);
        struct rs_run_time_row right = op_row(b, kind);
        double left_share = left.ops / a->total.ops;
        double right_share = right.ops / b->total.ops;
        if (fmax(left_share, right_share) > RARE_SHARE &&
            (!is_near(left_share, right_share, COUNT_TOLERANCE) ||
             !is_near(left.bytes / left.ops, right.bytes / right.ops, SIZE_TOLERANCE))) {
            return false;
        }
    }
    return true;
}

/* Steps measure work best, unless counting the same program's operations shows that the two runs' steps are unlike. */
static void measure_work(struct rs_diff *diff)
{
    const struct rs_run_time *before = &diff->runs[RS_BEFORE].run_time;
    const struct rs_run_time *after = &diff->runs[RS_AFTER].run_time;
    double steps_before = steps_of(&diff->runs[RS_BEFORE]);
    double steps_after = steps_of(&diff->runs[RS_AFTER]);
    double count_ratio = per_rank(after, after->total.ops) / per_rank(before, before->total.ops);
    bool same_program = run_same_program(before, after);
    double fewest_steps = fmin(steps_before, steps_after);
    bool steps_agree = fewest_steps >= MANY_STEPS && is_near(steps_after / steps_before, count_ratio, COUNT_TOLERANCE);
    bool by_steps = same_program ? steps_agree : fewest_steps > 0;
    diff->is_per_step = steps_before > 0;
    diff->units[RS_BEFORE] = diff->is_per_step ? steps_before : 1;
    diff->units[RS_AFTER] = by_steps ? steps_after : diff->units[RS_BEFORE] * count_ratio;
    if (!by_steps && !same_program) {
        RS_VEC_PUSH(&diff->notes, "the runs' operations differ and steps were not found in both, so equal numbers of "
                                  "operations are taken for equal work");
    }
}

static void set_side(struct rs_diff_row *row, enum rs_side side, struct rs_run_time_row source, double divisor,
                     bool has_outside)
{
    source.time.outside_ns = has_outside ? source.time.outside_ns / divisor : 0;
    source.time.wait_ns /= divisor;
    source.time.transfer_ns /= divisor;
    source.ops /= divisor;
    source.bytes /= divisor;
    row->sides[side] = source;
    row->label = source.label;
    row->rank = source.rank;
    struct rs_time_split before = row->sides[RS_BEFORE].time;
    struct rs_time_split after = row->sides[RS_AFTER].time;
    row->change = (struct rs_time_split){after.outside_ns - before.outside_ns, after.wait_ns - before.wait_ns,
                                         after.transfer_ns - before.transfer_ns};
}

static int by_size_of_change(const void *a, const void *b)
{
    const struct rs_diff_row *left = a;
    const struct rs_diff_row *right = b;
    return RS_COMPARE(fabs(rs_time_split_sum(right->change)), fabs(rs_time_split_sum(left->change)));
}

/* A rank that is missing from one run has no change to show, and comes last. */
static int compare_ranks(const struct rs_diff_row *left, const struct rs_diff_row *right, int direction)
{
    bool left_in_both = left->sides[RS_BEFORE].ops > 0 && left->sides[RS_AFTER].ops > 0;
    bool right_in_both = right->sides[RS_BEFORE].ops > 0 && right->sides[RS_AFTER].ops > 0;
    if (left_in_both != right_in_both) {
        return right_in_both - left_in_both;
    }
    int order = RS_COMPARE(right->change.outside_ns, left->change.outside_ns);
    return direction * (order != 0 ? order : RS_COMPARE(left->change.wait_ns, right->change.wait_ns));
}

static int by_own_growth(const void *a, const void *b)
{
    return compare_ranks(a, b, 1);
}

static int by_own_decline(const void *a, const void *b)
{
    return compare_ranks(a, b, -1);
}

static void pair_rows(struct rs_diff *diff, enum rs_breakdown by, bool has_outside)
{
    rs_diff_rows *rows = &diff->rows[by];
    struct rs_map places = {0};
    for (int side = 0; side < RS_SIDES; side++) {
        const struct rs_run_time *run_time = &diff->runs[side].run_time;
        double divisor = diff->units[side] * (by == RS_BREAKDOWN_RANK ? 1 : run_time->ranks);
        RS_VEC_FOR (source, &run_time->rows[by]) {
            if (source->ops == 0) {
                continue;
            }
            size_t place = *rs_map_put(&places, (struct rs_key){source->key, 0}, (int64_t)rows->count);
            if (place == rows->count) {
                RS_VEC_PUSH(rows, (struct rs_diff_row){0});
            }
            set_side(&rows->items[place], side, *source, divisor, has_outside);
        }
    }
    rs_map_free(&places);
    bool is_slower = rs_time_split_sum(diff->total.change) >= 0;
    RS_VEC_SORT(rows, by != RS_BREAKDOWN_RANK ? by_size_of_change : is_slower ? by_own_growth : by_own_decline);
}

static void add_notes(struct rs_diff *diff, bool has_outside)
{
    const struct rs_run_time *before = &diff->runs[RS_BEFORE].run_time;
    const struct rs_run_time *after = &diff->runs[RS_AFTER].run_time;
    if (has_long_gaps(before) || has_long_gaps(after)) {
        RS_VEC_PUSH(&diff->notes, "the time in which the records have gaps is left out");
    }
    if (!has_outside) {
        RS_VEC_PUSH(&diff->notes, "the input gives durations without times, so only time in operations is compared");
    }
    double outside_ns = diff->total.change.outside_ns;
    double least_ns = SIZE_TOLERANCE * rs_time_split_sum(diff->total.sides[RS_BEFORE].time);
    if (outside_ns < -least_ns && rs_time_split_sum(diff->total.change) - outside_ns > least_ns) {
        RS_VEC_PUSH(&diff->notes, "time outside can shrink because longer operations cover more of the computing");
    }
    if (before->ranks != after->ranks) {
        RS_VEC_PUSH(&diff->notes,
                    rs_intern_format("the runs show %d and %d ranks, so their steps may not be equal work",
                                     before->ranks, after->ranks));
    }
}

static void compare_operations(struct rs_diff *diff)
{
    const struct rs_diff_run *runs = diff->runs;
    const struct rs_run_time *before = &runs[RS_BEFORE].run_time;
    const struct rs_run_time *after = &runs[RS_AFTER].run_time;
    bool has_outside = !before->durations_only && !after->durations_only;
    measure_work(diff);
    for (int side = 0; side < RS_SIDES; side++) {
        const struct rs_run_time *run_time = &runs[side].run_time;
        set_side(&diff->total, side, run_time->total, diff->units[side] * run_time->ranks, has_outside);
    }
    for (int by = 0; by < RS_BREAKDOWNS; by++) {
        pair_rows(diff, by, has_outside);
    }
    add_notes(diff, has_outside);
}

static void compare_gpus(struct rs_diff *diff)
{
    diff->gpu.is_per_marked_step =
        diff->runs[RS_BEFORE].diagnosis.gpu.steps.count > 0 && diff->runs[RS_AFTER].diagnosis.gpu.steps.count > 0;
    for (int side = 0; side < RS_SIDES; side++) {
        const struct rs_gpu_time *gpu = &diff->runs[side].diagnosis.gpu;
        struct rs_gpu_split in_steps = {0};
        double steps = 0;
        RS_VEC_FOR (step, &gpu->steps) {
            rs_gpu_split_add(&in_steps, &step->split);
            steps += step->ranks;
        }
        const struct rs_gpu_split *sum = diff->gpu.is_per_marked_step ? &in_steps : &gpu->total;
        double divisor = diff->gpu.is_per_marked_step ? steps : diff->units[side] * (double)gpu->ranks.count;
        for (int part = 0; part < RS_GPU_PART_COUNT; part++) {
            diff->gpu.ns[side][part] = (double)sum->ns[part] / divisor;
        }
    }
}

/* With no operations to go by, as on a single GPU, the whole is the GPUs' time. */
static void take_total_from_gpus(struct rs_diff *diff)
{
    diff->is_per_step = diff->gpu.is_per_marked_step;
    for (int side = 0; side < RS_SIDES; side++) {
        const double *ns = diff->gpu.ns[side];
        struct rs_time_split time = {ns[RS_GPU_COMPUTE] + ns[RS_GPU_IDLE], .transfer_ns = ns[RS_GPU_EXPOSED]};
        set_side(&diff->total, side, (struct rs_run_time_row){.time = time}, 1, true);
        diff->units[side] = diff->is_per_step ? (double)diff->runs[side].diagnosis.gpu.steps.count : 1;
    }
    if (!diff->is_per_step) {
        RS_VEC_PUSH(&diff->notes, "neither steps nor operations were found in both runs, so the whole recordings are "
                                  "taken for equal work");
    }
}

void rs_diff_compare(struct rs_diff *diff, const struct rs_diff_run runs[RS_SIDES])
{
    *diff = (struct rs_diff){.runs = runs, .units = {1, 1}};
    if (rs_diff_has_ops(runs)) {
        compare_operations(diff);
    }
    if (rs_diff_has_gpu(runs)) {
        compare_gpus(diff);
    }
    if (!rs_diff_has_ops(runs)) {
        take_total_from_gpus(diff);
    }
    double change_ns = rs_time_split_sum(diff->total.change);
    diff->change = change_ns == 0 ? 0 : change_ns / rs_time_split_sum(diff->total.sides[RS_BEFORE].time);
}

void rs_diff_free(struct rs_diff *diff)
{
    for (int by = 0; by < RS_BREAKDOWNS; by++) {
        RS_VEC_FREE(&diff->rows[by]);
    }
    RS_VEC_FREE(&diff->notes);
}
