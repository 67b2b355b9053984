/*
 * Finds the operations that run behind a rank's work, as DDP's and FSDP's do, from their times alone. That is plain
 * where operations of other communicators come and go while one runs. Otherwise it takes statistics. When a rank waits
 * for an operation, the pause after it is the same however long it took; when the rank works on, the pause shrinks by
 * whatever the operation grew. Jitter supplies the experiment: at each position in the step, regress the pause on the
 * duration, and see whether the slope is 0 or -1.
 */
#include "analyse/slow/steps.h"
#include "analyse/slow/walk.h"
#include "analyse/slow/window.h"

#include <string.h>

#define RANKS_SAMPLED 16
#define OPS_AHEAD 4
/* Shares of the operations at a position. */
#define SOME 0.02
#define MANY 0.25
#define NEARLY_ALL 0.9
#define MIN_STEPS 4
#define SLOPE_OF_OVERLAP (-1.0)
#define SLOPE_TOLERANCE 0.5
#define STANDARD_ERRORS 3.0

/* What the sampled ranks did at one instance, or at all those of a position. */
struct sample {
    double seen;
    double run_through;  /* operations of another communicator came and went while it ran */
    double interleaved;  /* the next operation was of another communicator */
    double accompanied;  /* that was a receive, which started while this one ran */
    double back_to_back; /* the next operation was like it, and queued behind it */
    double paused;       /* there was a pause after it; the next two are sums over these */
    double duration_ns;
    double pause_ns;
    double cycle_ns; /* until the lane's next instance */
};

/* An operation that starts as another ends was only queued behind it, and shows no work. */
static bool work_runs_through(const struct rs_op *op, const struct rs_op *end, const float *own)
{
    for (size_t i = 1; op + i < end && i <= OPS_AHEAD && rs_op_time(op + i) < op->end_ns; i++) {
        bool after_work = own[i] > RS_QUEUED_NS || op[i].kind == RS_OP_SEND;
        if (op[i].comm != op->comm && after_work && rs_op_is_placed(&op[i]) && op[i].end_ns < op->end_ns) {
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
        const struct rs_op *next = op + 1;
        if (instances[i] == RS_NO_INSTANCE || !rs_op_is_placed(op) || !rs_op_is_placed(next)) {
            continue;
        }
        struct sample *sample = &samples[instances[i]];
        bool elsewhere = next->comm != op->comm;
        sample->seen++;
        sample->run_through += work_runs_through(op, rank->ops.items + rank->ops.count, &own[i]);
        sample->interleaved += elsewhere;
        sample->accompanied += elsewhere && next->kind == RS_OP_RECV && next->end_ns != op->end_ns &&
                               next->start_ns - op->start_ns < rs_op_duration(op) / 2;
        sample->back_to_back += !elsewhere && next->kind == op->kind && rs_is_queued_behind(op->end_ns, next->start_ns);
        if (!isnan(own[i + 1]) && next->start_ns - op->end_ns > RS_QUEUED_NS) {
            sample->paused++;
            sample->duration_ns += (double)rs_op_duration(op);
            sample->pause_ns += (double)(next->start_ns - op->end_ns);
        }
    }
}

static struct sample sum_position(const struct sample *samples, size_t count, size_t period)
{
    struct sample sum = {0};
    for (size_t i = 0; i < count; i += period) {
        sum.seen += samples[i].seen;
        sum.run_through += samples[i].run_through;
        sum.interleaved += samples[i].interleaved;
        sum.accompanied += samples[i].accompanied;
        sum.back_to_back += samples[i].back_to_back;
        sum.cycle_ns += samples[i].cycle_ns;
    }
    return sum;
}

enum answer {
    ANSWER_NO,
    ANSWER_PERHAPS, /* the durations vary too little to tell */
    ANSWER_YES,
};

/* On the changes from step to step, so that slow trends and the onset of a fault count once. */
static enum answer pause_gives_way(const struct sample *samples, size_t count, size_t period)
{
    double xx = 0;
    double xy = 0;
    double yy = 0;
    double steps = 0;
    for (size_t i = period; i < count; i += period) {
        const struct sample *now = &samples[i];
        const struct sample *before = &samples[i - period];
        if (now->paused > 0 && before->paused > 0) {
            double x = now->duration_ns / now->paused - before->duration_ns / before->paused;
            double y = now->pause_ns / now->paused - before->pause_ns / before->paused;
            xx += x * x;
            xy += x * y;
            yy += y * y;
            steps++;
        }
    }
    if (steps < MIN_STEPS || xx == 0) {
        return ANSWER_NO;
    }
    double slope = xy / xx;
    double error = sqrt(fmax(yy - slope * xy, 0) / (steps - 1) / xx);
    double miss = fabs(slope - SLOPE_OF_OVERLAP);
    if (miss < SLOPE_TOLERANCE && -slope > STANDARD_ERRORS * error) {
        return ANSWER_YES;
    }
    return miss < STANDARD_ERRORS * error ? ANSWER_PERHAPS : ANSWER_NO;
}

static size_t find_lane_period(const struct rs_window *window, const struct rs_lane *lane, struct sample *samples)
{
    const int64_t *times = &window->instance_ns[lane->first_instance];
    double *cycles = rs_alloc(lane->instance_count, sizeof *cycles);
    for (size_t i = 0; i + 1 < lane->instance_count; i++) {
        bool dated = times[i] != RS_NO_TIME && times[i + 1] != RS_NO_TIME;
        samples[i].cycle_ns = cycles[i] = dated ? (double)times[i + 1] - (double)times[i] : 0;
    }
    size_t period = rs_find_period(cycles, lane->instance_count - 1);
    free(cycles);
    return period;
}

static void set_position(struct rs_window *window, const struct rs_lane *lane, size_t position, size_t period,
                         enum rs_conduct conduct)
{
    for (size_t i = position; i < lane->instance_count; i += period) {
        window->conducts[lane->first_instance + i] = conduct;
    }
}

/*
 * Ranks that lead and ranks that lag meet a lane's operations in different orders, so a lane is set aside whole. The
 * exceptions are known: the last reduction of a step is waited for in the end, and a gather that has the next queued
 * behind it fetches what is needed at once.
 */
static void set_lane_aside(struct rs_window *window, const struct rs_lane *lane, const struct sample *samples,
                           size_t period)
{
    bool reduces = rs_kind_overlap(lane->kind) != RS_OVERLAP_NEVER;
    size_t last = 0;
    double longest_ns = 0;
    for (size_t position = 0; position < period; position++) {
        struct sample sum = sum_position(samples + position, lane->instance_count - position, period);
        bool needed_at_once = !reduces && sum.back_to_back > NEARLY_ALL * sum.seen;
        set_position(window, lane, position, period, needed_at_once ? RS_CONDUCT_WAIT : RS_CONDUCT_ASIDE);
        last = sum.cycle_ns > longest_ns ? position : last;
        longest_ns = fmax(longest_ns, sum.cycle_ns);
    }
    if (reduces) {
        set_position(window, lane, last, period, RS_CONDUCT_LAST_ASIDE);
    }
}

/* `role_instances` counts those of all the role's lanes. Own time needs enough that are not aside to lie between. */
static void classify_lane(struct rs_window *window, const struct rs_lane *lane, struct sample *samples,
                          size_t role_instances)
{
    size_t period = find_lane_period(window, lane, samples);
    bool aside = false;
    bool prefetches = false;
    for (size_t position = 0; position < period; position++) {
        struct sample sum = sum_position(samples + position, lane->instance_count - position, period);
        if (pause_gives_way(samples + position, lane->instance_count - position, period) == ANSWER_YES) {
            prefetches = lane->kind == RS_OP_ALL_GATHER;
            set_position(window, lane, position, period, RS_CONDUCT_WORK_ON);
            aside |= sum.interleaved > NEARLY_ALL * sum.seen;
        }
        aside |= sum.run_through > SOME * sum.seen;
    }
    /* A job that prefetches some of its weights does so wherever the times do not say otherwise. */
    for (size_t position = 0; prefetches && position < period; position++) {
        if (pause_gives_way(samples + position, lane->instance_count - position, period) == ANSWER_PERHAPS) {
            set_position(window, lane, position, period, RS_CONDUCT_WORK_ON);
        }
    }
    if (aside && 2 * (size_t)lane->instance_count <= role_instances) {
        set_lane_aside(window, lane, samples, period);
    }
}

/* A rank that receives from one peer while it sends to another has a stream for its sends. */
static bool sends_overlap(const struct rs_window *window, const struct sample *samples)
{
    RS_VEC_FOR (lane, &window->lanes) {
        struct sample sum = sum_position(&samples[lane->first_instance], lane->instance_count, 1);
        if (lane->kind == RS_OP_SEND && sum.accompanied > MANY * sum.seen) {
            return true;
        }
    }
    return false;
}

void rs_window_find_overlap(struct rs_window *window, const struct rs_ledger *ledger)
{
    struct sample *samples = rs_alloc(window->instance_count, sizeof *samples);
    size_t *role_instances = rs_alloc(ledger->roles.list.count, sizeof *role_instances);
    window->conducts = rs_alloc(window->instance_count, sizeof *window->conducts);
    RS_VEC_FOR (role, &ledger->roles.list) {
        /* An odd stride does not keep to one place in the groups. */
        size_t stride = (role->slots.count / RANKS_SAMPLED) | 1;
        for (size_t i = 0; i < role->slots.count; i += stride) {
            sample_rank(window, role->slots.items[i], samples);
        }
    }
    RS_VEC_FOR (lane, &window->lanes) {
        role_instances[lane->role] += lane->instance_count;
    }
    enum rs_conduct of_sends = sends_overlap(window, samples) ? RS_CONDUCT_WORK_ON : RS_CONDUCT_WAIT;
    RS_VEC_FOR (lane, &window->lanes) {
        if (lane->kind == RS_OP_SEND) {
            set_position(window, lane, 0, 1, of_sends);
        } else if (lane->shared && lane->kind != RS_OP_RECV && lane->kind != RS_OP_ALL_TO_ALL) {
            classify_lane(window, lane, &samples[lane->first_instance], role_instances[lane->role]);
        }
    }
    free(role_instances);
    free(samples);
}
