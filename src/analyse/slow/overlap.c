/*
 * Finds the operations that run behind a rank's work, as DDP's and FSDP's do, from their times alone.
 * Overlap is plain where other operations start while one runs. Otherwise it takes statistics.
 * When a rank waits for an operation, the pause after it is the same however long it took. When the rank works on,
 * the next one starts on time, so the pause shrinks by whatever the operation grew. Jitter supplies the experiment:
 * at each position in the step, regress the pause on the duration, and see whether the slope is 0 or -1.
 */
#include "analyse/slow/steps.h"
#include "analyse/slow/walk.h"
#include "analyse/slow/window.h"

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
    double interleaved; /* how many were followed by an operation of another communicator */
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
        sample->interleaved += op[1].comm != op->comm;
        sample->run_through += work_runs_through(op, rank->ops.items + rank->ops.count, &own[i]);
        if (!isnan(own[i + 1]) && op[1].start_ns - op->end_ns > RS_QUEUED_NS) {
            sample->duration_ns += (double)rs_op_duration(op);
            sample->pause_ns += (double)(op[1].start_ns - op->end_ns);
            sample->ranks++;
        }
    }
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

/* Of the position that `samples` begins with. */
static enum rs_conduct conduct_at(const struct sample *samples, size_t count, size_t period)
{
    struct sample sum = {0};
    for (size_t i = 0; i < count; i += period) {
        sum.seen += samples[i].seen;
        sum.interleaved += samples[i].interleaved;
        sum.run_through += samples[i].run_through;
    }
    if (sum.run_through > LEAST_SEEN_SHARE * sum.seen) {
        return RS_CONDUCT_ASIDE;
    }
    if (!pause_gives_way(samples, count, period)) {
        return RS_CONDUCT_WAIT;
    }
    return 2 * sum.interleaved > sum.seen ? RS_CONDUCT_ASIDE : RS_CONDUCT_WORK_ON;
}

static void classify_lane(struct rs_window *window, const struct rs_lane *lane, struct sample *samples)
{
    size_t count = lane->instance_count;
    const int64_t *times = &window->instance_ns[lane->first_instance];
    double *cycles = rs_alloc(count, sizeof *cycles);
    for (size_t i = 0; i < count; i++) {
        samples[i].duration_ns /= fmax(samples[i].ranks, 1);
        samples[i].pause_ns /= fmax(samples[i].ranks, 1);
        cycles[i] = i + 1 < count ? (double)times[i + 1] - (double)times[i] : 0;
    }
    size_t period = rs_find_period(cycles, count - 1);
    for (size_t position = 0; position < period; position++) {
        enum rs_conduct conduct = conduct_at(samples + position, count - position, period);
        for (size_t i = position; i < count; i += period) {
            window->conducts[lane->first_instance + i] = conduct;
        }
    }
    free(cycles);
}

void rs_window_find_overlap(struct rs_window *window, const struct rs_ledger *ledger)
{
    struct sample *samples = rs_alloc(window->instance_count, sizeof *samples);
    window->conducts = rs_alloc(window->instance_count, sizeof *window->conducts);
    RS_VEC_FOR (role, &ledger->roles.list) {
        /* An odd stride does not keep to one place in the groups. */
        size_t stride = (role->slots.count / RANKS_SAMPLED) | 1;
        for (size_t i = 0; i < role->slots.count; i += stride) {
            sample_rank(window, role->slots.items[i], samples);
        }
    }
    RS_VEC_FOR (lane, &window->lanes) {
        if (lane->shared && lane->kind != RS_OP_SEND) {
            classify_lane(window, lane, &samples[lane->first_instance]);
        }
    }
    free(samples);
}
