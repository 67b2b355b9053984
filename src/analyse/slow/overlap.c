/*
 * Overlap is plain where other operations start while one runs. Otherwise it takes statistics.
 * When a rank waits for an operation, the pause after it is the same however long it took. When the rank works on,
 * the next one starts on time, so the pause shrinks by whatever the operation grew. Jitter supplies the experiment:
 * at each position in the step, regress the pause on the duration, and see whether the slope is 0 or -1.
 */
#include "analyse/slow/overlap.h"

#include "analyse/slow/steps.h"
#include "analyse/slow/walk.h"

#include <math.h>

#define RANKS_SAMPLED 16
#define OPS_AHEAD 4
#define LEAST_SEEN_SHARE 0.02
#define MIN_STEPS 4
#define SLOPE_OF_OVERLAP (-1.0)
#define SLOPE_TOLERANCE 0.5
#define STANDARD_ERRORS 3.0

struct sample {
    double duration_ns; /* sums, and then means */
    double pause_ns;
    double ranks;
    double seen;
    double run_through; /* how many of those seen had other work start while they ran */
};

/* An operation that starts as another ends was only queued behind it, and shows no work. */
static bool work_runs_through(const struct rs_op *op, const struct rs_op *end, const float *own)
{
    for (size_t i = 1; op + i < end && i <= OPS_AHEAD && rs_op_time(op + i) < op->end_ns; i++) {
        if (op[i].comm != op->comm && own[i] > RS_QUEUED_NS) {
            return true;
        }
    }
    return false;
}

static void sample_rank(const struct rs_window *window, int32_t slot, struct sample *samples)
{
    const struct rs_rank *rank = window->match->job->ranks.items[slot];
    const uint32_t *instances = &window->instances[window->first_op[slot]];
    const float *own = &window->own[window->first_op[slot]];
    for (size_t i = 0; i + 1 < rank->ops.count; i++) {
        const struct rs_op *op = &rank->ops.items[i];
        if (instances[i] == RS_NO_INSTANCE || !rs_op_is_placed(op)) {
            continue;
        }
        struct sample *sample = &samples[instances[i]];
        sample->seen++;
        sample->run_through += work_runs_through(op, rank->ops.items + rank->ops.count, &own[i]);
        if (!isnan(own[i + 1]) && op[1].start_ns - op->end_ns > RS_QUEUED_NS) {
            sample->duration_ns += (double)rs_op_duration(op);
            sample->pause_ns += (double)(op[1].start_ns - op->end_ns);
            sample->ranks++;
        }
    }
}

static bool is_seen_to_overlap(const struct sample *samples, size_t count, size_t period)
{
    double seen = 0;
    double run_through = 0;
    for (size_t i = 0; i < count; i += period) {
        seen += samples[i].seen;
        run_through += samples[i].run_through;
    }
    return run_through > LEAST_SEEN_SHARE * seen;
}

/* On the changes from step to step, so that slow trends and the onset of a fault count once. */
static bool pause_gives_way(const struct sample *samples, size_t count, size_t period)
{
    double xx = 0;
    double xy = 0;
    double yy = 0;
    double steps = 0;
    for (size_t i = period; i < count; i += period) {
        if (samples[i].ranks > 0 && samples[i - period].ranks > 0) {
            double x = samples[i].duration_ns - samples[i - period].duration_ns;
            double y = samples[i].pause_ns - samples[i - period].pause_ns;
            xx += x * x;
            xy += x * y;
            yy += y * y;
            steps++;
        }
    }
    if (steps < MIN_STEPS || xx == 0) {
        return false;
    }
    double slope = xy / xx;
    double error = sqrt(fmax(yy - slope * xy, 0) / (steps - 1) / xx);
    return fabs(slope - SLOPE_OF_OVERLAP) < SLOPE_TOLERANCE && -slope > STANDARD_ERRORS * error;
}

static void classify_lane(struct sample *samples, const int64_t *times, size_t count, bool *overlaps)
{
    double *cycles = rs_alloc(count, sizeof *cycles);
    for (size_t i = 0; i < count; i++) {
        samples[i].duration_ns /= fmax(samples[i].ranks, 1);
        samples[i].pause_ns /= fmax(samples[i].ranks, 1);
        cycles[i] = i + 1 < count ? (double)times[i + 1] - (double)times[i] : 0;
    }
    size_t period = rs_find_period(cycles, count - 1);
    for (size_t position = 0; position < period; position++) {
        bool overlapped = is_seen_to_overlap(samples + position, count - position, period) || pause_gives_way(samples + position, count - position, period);
        for (size_t i = position; overlapped && i < count; i += period) {
            overlaps[i] = true;
        }
    }
    free(cycles);
}

bool *rs_find_overlaps(const struct rs_window *window, const struct rs_ledger *ledger)
{
    struct sample *samples = rs_alloc(window->instance_count, sizeof *samples);
    bool *overlaps = rs_alloc(window->instance_count, sizeof *overlaps);
    RS_VEC_FOR (role, &ledger->roles.list) {
        for (size_t i = 0; i < RS_MIN(role->slots.count, RANKS_SAMPLED); i++) {
            sample_rank(window, role->slots.items[i], samples);
        }
    }
    RS_VEC_FOR (lane, &window->lanes) {
        if (lane->shared && lane->kind != RS_OP_SEND) {
            size_t first = lane->first_instance;
classify_lane(&samples[first], &window->instance_ns[first], lane->instance_count, &overlaps[first]);
        }
    }
    free(samples);
    return overlaps;
}
