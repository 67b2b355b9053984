#include "plugin/collect/gpu_clock.h"

#include "plugin/host/process.h"

/* NVIDIA's timer is set from the wall clock, and no count of ticks since boot gets near that. */
#define SMALLEST_UNIX_STAMP UINT64_C(100000000000000000)
#define RELAX_EVERY (100 * RS_MS)
#define SHORTEST_FIT (20 * RS_MS)
#define SHORTEST_FREE_FIT RS_SECOND
#define FINAL_FIT (30 * RS_SECOND)
#define RATE_TOLERANCE 0.15
#define USUAL_AMD_NS_PER_TICK 10

/* 1 GHz, and AMD's 100 MHz and 25 MHz. */
static const double usual_ns_per_tick[] = {1, USUAL_AMD_NS_PER_TICK, 40};

void rs_gpu_clock_restart(struct rs_gpu_clock *clock, uint64_t stamp, int64_t noticed_ns)
{
    clock->first_stamp = stamp;
    clock->latest_stamp = stamp;
    clock->first_ns = noticed_ns;
    clock->latest_ns = noticed_ns;
    clock->offset_ns = noticed_ns;
    clock->relaxed_at_ns = noticed_ns;
}

static void begin(struct rs_gpu_clock *clock, uint64_t stamp, int64_t noticed_ns)
{
    const struct rs_nccl_library *library = &rs_this_process.library;
    bool is_nanoseconds = stamp >= SMALLEST_UNIX_STAMP || (library->version != 0 && !library->is_rccl);
    clock->has_samples = true;
    clock->rate_is_known = is_nanoseconds;
    clock->rate_is_final = is_nanoseconds;
    clock->ns_per_tick = !is_nanoseconds && library->is_rccl ? USUAL_AMD_NS_PER_TICK : 1;
    rs_gpu_clock_restart(clock, stamp, noticed_ns);
}

void rs_gpu_clock_observe(struct rs_gpu_clock *clock, uint64_t stamp, int64_t noticed_ns)
{
    if (RS_UNLIKELY(!clock->has_samples)) {
        begin(clock, stamp, noticed_ns);
    }
    if (RS_UNLIKELY(noticed_ns - clock->relaxed_at_ns > RELAX_EVERY)) {
        clock->offset_ns += (noticed_ns - clock->relaxed_at_ns) / RS_DRIFT_DIVISOR;
        clock->relaxed_at_ns = noticed_ns;
    }
    int64_t too_late_by = rs_gpu_clock_to_host(clock, stamp) - noticed_ns;
    clock->offset_ns -= RS_MAX(too_late_by, 0);
    if (stamp > clock->latest_stamp) {
        clock->latest_stamp = stamp;
        clock->latest_ns = noticed_ns;
    }
}

/* 0 if the measurement cannot be trusted yet. */
static double choose_rate(double measured, int64_t over_ns)
{
    for (size_t i = 0; i < RS_COUNT_OF(usual_ns_per_tick); i++) {
        double ratio = measured / usual_ns_per_tick[i];
        if (ratio > 1 - RATE_TOLERANCE && ratio < 1 + RATE_TOLERANCE) {
            return usual_ns_per_tick[i];
        }
    }
    return rs_this_process.library.is_rccl && over_ns >= SHORTEST_FREE_FIT ? measured : 0;
}

void rs_gpu_clock_fit_rate(struct rs_gpu_clock *clock)
{
    int64_t over_ns = clock->latest_ns - clock->first_ns;
    if (clock->rate_is_final || over_ns < SHORTEST_FIT) {
        return;
    }
    double rate = choose_rate((double)over_ns / (double)(clock->latest_stamp - clock->first_stamp), over_ns);
    clock->rate_is_known |= rate != 0;
    clock->rate_is_final = over_ns >= FINAL_FIT;
    if (rate != 0 && rate != clock->ns_per_tick) {
        clock->ns_per_tick = rate;
        clock->offset_ns = clock->first_ns;
        rs_gpu_clock_observe(clock, clock->latest_stamp, clock->latest_ns);
    }
}
