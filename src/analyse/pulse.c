#include "analyse/pulse.h"

#include <math.h>

struct sums {
    double ops;
    double bus_bytes;
    double transfer_ns;
    double wait_ns;
    bool knows_waits;
    int64_t waited_until_ns;
};

static void add_finished(struct sums *sums, const struct rs_rank *rank, const struct rs_op *op, int64_t wait_ns)
{
    sums->ops++;
    if (!rs_op_is_timed(op)) {
        return;
    }
    double factor = rs_bus_factor(op->kind, rs_op_membership(rank, op)->size);
    if (op->bytes > 0 && !isnan(factor)) {
        sums->bus_bytes += (double)op->bytes * factor;
        sums->transfer_ns += (double)(rs_op_duration(op) - RS_MAX(wait_ns, 0));
    }
    if (wait_ns != RS_UNKNOWN) {
        /* Waits on different streams overlap. */
        int64_t from_ns = RS_MAX(op->start_ns, sums->waited_until_ns);
        sums->waited_until_ns = RS_MAX(from_ns, op->start_ns + wait_ns);
        sums->wait_ns += (double)(sums->waited_until_ns - from_ns);
        sums->knows_waits = true;
    }
}

static struct rs_pulse pulse_of(const struct rs_match *match, int32_t slot, int64_t recent_ns)
{
    const struct rs_rank *rank = match->job->ranks.items[slot];
    struct rs_span span = rs_rank_op_span(rank);
    rs_span_cover(&span, rank->alive_ns);
    struct rs_pulse pulse = {.rank = rank, .last_heard_ns = span.last_ns, .bus_gbs = NAN, .waiting = NAN};
    if (rs_span_is_empty(span)) {
        return pulse;
    }
    int64_t since_ns = RS_MAX(span.first_ns, span.last_ns - recent_ns);
    struct sums sums = {.waited_until_ns = since_ns};
    RS_VEC_FOR (op, &rank->ops) {
        if (op->state == RS_STATE_DONE && rs_op_time(op) >= since_ns) {
            add_finished(&sums, rank, op, rs_match_wait(match, slot, op - rank->ops.items));
        } else if (op->state != RS_STATE_DONE && rs_op_is_dated(op) &&
                   (pulse.oldest == NULL || (pulse.oldest->start_ns == RS_NO_TIME && op->start_ns != RS_NO_TIME))) {
            pulse.oldest = op;
            pulse.oldest_ns = span.last_ns - rs_op_time(op);
        }
    }
    double span_ns = (double)RS_MAX(span.last_ns - since_ns, 1);
    pulse.ops_per_second = sums.ops * (double)RS_SECOND / span_ns;
    pulse.bus_gbs = sums.transfer_ns > 0 ? sums.bus_bytes / sums.transfer_ns : NAN;
    pulse.waiting = sums.knows_waits ? sums.wait_ns / span_ns : NAN;
    return pulse;
}

struct rs_pulse *rs_pulses_take(const struct rs_match *match, int64_t recent_ns)
{
    struct rs_pulse *pulses = rs_alloc(match->job->ranks.count + 1, sizeof *pulses);
    for (size_t slot = 0; slot < match->job->ranks.count; slot++) {
        pulses[slot] = pulse_of(match, (int32_t)slot, recent_ns);
    }
    return pulses;
}
