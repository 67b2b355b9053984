#include "analyse/pulse.h"

#include "base/parallel.h"

#include <math.h>

/* The recent past is kept as a ring of this many bins, so it begins up to one bin earlier than was asked. */
#define BINS 8

struct sums {
    double ops;
    double bus_bytes;
    double transfer_ns;
    double wait_ns;
    double caused_ns;
};

struct rs_rank_sums {
    struct sums bins[BINS];
    int64_t last_bin;    /* counted from the first operation */
    struct rs_span span; /* of the operations */
    int64_t waited_until_ns;
    int64_t awaited_until_ns;
    bool has_ops;
    bool knows_waits;
    bool knows_last_arrivals;
};

static int64_t bin_length(const struct rs_pulse_meter *meter)
{
    return meter->recent_ns / (BINS - 1) + 1;
}

static struct sums *bin_at(struct rs_rank_sums *sums, int64_t ns, int64_t bin_ns)
{
    if (!sums->has_ops) {
        *sums = (struct rs_rank_sums){.span = {ns, ns}, .waited_until_ns = ns, .awaited_until_ns = ns, .has_ops = true};
    }
    int64_t since_first_ns = ns - sums->span.first_ns;
    if (since_first_ns - sums->last_bin * bin_ns >= bin_ns) {
        int64_t bin = since_first_ns / bin_ns;
        for (int64_t next = RS_MAX(sums->last_bin, bin - BINS) + 1; next <= bin; next++) {
            sums->bins[next % BINS] = (struct sums){0};
        }
        sums->last_bin = bin;
    }
    return &sums->bins[sums->last_bin % BINS];
}

static void add_timed(struct rs_rank_sums *sums, struct sums *bin, const struct rs_match *match, int32_t slot,
                      size_t place)
{
    const struct rs_rank *rank = match->job->ranks.items[slot];
    const struct rs_op *op = &rank->ops.items[place];
    int64_t wait_ns = rs_match_wait(match, slot, place);
    double factor = rs_bus_factor(op->kind, rs_op_membership(rank, op)->size);
    if (op->bytes > 0 && !isnan(factor)) {
        bin->bus_bytes += (double)op->bytes * factor;
        bin->transfer_ns += (double)(rs_op_duration(op) - RS_MAX(wait_ns, 0));
    }
    if (wait_ns != RS_UNKNOWN) {
        /* Waits on different streams overlap. */
        int64_t from_ns = RS_MAX(op->start_ns, sums->waited_until_ns);
        sums->waited_until_ns = RS_MAX(from_ns, op->start_ns + wait_ns);
        bin->wait_ns += (double)(sums->waited_until_ns - from_ns);
        sums->knows_waits = true;
    }
}

/* One lead shows in several collectives, so this goes backwards and counts each moment once. */
static void add_waiting_caused(struct rs_rank_sums *sums, const struct rs_match *match, int32_t slot, int64_t bin_ns)
{
    const struct rs_rank *rank = match->job->ranks.items[slot];
    int64_t earliest_ns =
        RS_MAX(sums->awaited_until_ns, sums->span.first_ns + RS_MAX(sums->last_bin - (BINS - 1), 0) * bin_ns);
    int64_t counted_from_ns = INT64_MAX;
    for (size_t place = rank->ops.count; place-- > 0;) {
        const struct rs_op *op = &rank->ops.items[place];
        const struct rs_instance *instance = rs_match_instance(match, slot, place);
        int32_t last = instance != NULL ? rs_instance_last(match, instance) : RS_UNKNOWN;
        sums->knows_last_arrivals |= last != RS_UNKNOWN;
        if (last == slot && op->start_ns > earliest_ns) {
            int64_t from_ns =
                op->start_ns - RS_MIN(instance->longest_ns - instance->shortest_ns, op->start_ns - earliest_ns);
            struct sums *bin = &sums->bins[(op->start_ns - sums->span.first_ns) / bin_ns % BINS];
            bin->caused_ns += (double)RS_MAX(RS_MIN(op->start_ns, counted_from_ns) - from_ns, 0);
            counted_from_ns = RS_MIN(counted_from_ns, from_ns);
            sums->awaited_until_ns = RS_MAX(sums->awaited_until_ns, op->start_ns);
        }
    }
}

struct adding {
    struct rs_pulse_meter *meter;
    const struct rs_match *window;
};

static void add_rank(void *context, size_t slot)
{
    const struct adding *adding = context;
    const struct rs_rank *rank = adding->window->job->ranks.items[slot];
    struct rs_rank_sums *sums = &adding->meter->ranks[slot];
    int64_t bin_ns = bin_length(adding->meter);
    RS_VEC_FOR (op, &rank->ops) {
        if (op->state != RS_STATE_DONE || !rs_op_is_dated(op)) {
            continue;
        }
        struct sums *bin = bin_at(sums, rs_op_time(op), bin_ns);
        sums->span.last_ns = RS_MAX(sums->span.last_ns, RS_MAX(rs_op_time(op), op->end_ns));
        bin->ops++;
        if (rs_op_is_timed(op)) {
            add_timed(sums, bin, adding->window, (int32_t)slot, op - rank->ops.items);
        }
    }
    if (sums->has_ops) {
        add_waiting_caused(sums, adding->window, (int32_t)slot, bin_ns);
    }
}

void rs_pulse_meter_add(struct rs_pulse_meter *meter, const struct rs_match *window)
{
    if (meter->ranks == NULL) {
        meter->ranks = rs_alloc(window->job->ranks.count, sizeof *meter->ranks);
    }
    rs_parallel_for(window->job->ranks.count, add_rank, &(struct adding){meter, window});
}

void rs_pulse_meter_free(struct rs_pulse_meter *meter)
{
    free(meter->ranks);
    meter->ranks = NULL;
}

static void measure_rates(struct rs_pulse *pulse, const struct rs_rank_sums *sums, int64_t until_ns, int64_t bin_ns)
{
    int64_t first_bin = RS_MAX((until_ns - sums->span.first_ns) / bin_ns - (BINS - 1), 0);
    struct sums total = {0};
    for (int64_t number = first_bin; number <= sums->last_bin; number++) {
        const struct sums *bin = &sums->bins[number % BINS];
        total =
            (struct sums){total.ops + bin->ops, total.bus_bytes + bin->bus_bytes, total.transfer_ns + bin->transfer_ns,
                          total.wait_ns + bin->wait_ns, total.caused_ns + bin->caused_ns};
    }
    double span_ns = (double)RS_MAX(until_ns - sums->span.first_ns - first_bin * bin_ns, 1);
    pulse->ops_per_second = total.ops * (double)RS_SECOND / span_ns;
    pulse->bus_gbs = total.transfer_ns > 0 ? total.bus_bytes / total.transfer_ns : NAN;
    pulse->waiting = sums->knows_waits && total.ops > 0 ? RS_MIN(total.wait_ns / span_ns, 1) : NAN;
    pulse->waiting_caused = sums->knows_last_arrivals ? RS_MIN(total.caused_ns / span_ns, 1) : NAN;
}

static struct rs_pulse pulse_of(const struct rs_pulse_meter *meter, const struct rs_rank *rank, size_t slot)
{
    struct rs_pulse pulse = {.rank = rank, .bus_gbs = NAN, .waiting = NAN, .waiting_caused = NAN};
    pulse.last_heard_ns = rank->alive_ns;
    int64_t last_end_ns = RS_NO_TIME;
    RS_VEC_FOR (op, &rank->ops) {
        if (!rs_op_is_dated(op)) {
            continue;
        }
        int64_t ns = RS_MAX(rs_op_time(op), op->end_ns);
        pulse.last_heard_ns = RS_MAX(pulse.last_heard_ns, ns);
        if (op->state == RS_STATE_DONE) {
            last_end_ns = RS_MAX(last_end_ns, ns);
        } else if (pulse.oldest == NULL || (pulse.oldest->start_ns == RS_NO_TIME && op->start_ns != RS_NO_TIME)) {
            pulse.oldest = op;
        }
    }
    pulse.oldest_ns = pulse.oldest != NULL ? pulse.last_heard_ns - rs_op_time(pulse.oldest) : 0;
    const struct rs_rank_sums *sums = meter->ranks != NULL ? &meter->ranks[slot] : NULL;
    if (sums != NULL && sums->has_ops) {
        /* The time since the last operation that was counted is idle only if there has been no other. */
        bool is_idle = last_end_ns <= sums->span.last_ns;
        measure_rates(&pulse, sums, RS_MAX(sums->span.last_ns, is_idle ? pulse.last_heard_ns : RS_NO_TIME),
                      bin_length(meter));
    }
    return pulse;
}

struct rs_pulse *rs_pulses_take(const struct rs_pulse_meter *meter, const struct rs_job *recent)
{
    struct rs_pulse *pulses = rs_alloc(recent->ranks.count, sizeof *pulses);
    for (size_t slot = 0; slot < recent->ranks.count; slot++) {
        pulses[slot] = pulse_of(meter, recent->ranks.items[slot], slot);
    }
    return pulses;
}
