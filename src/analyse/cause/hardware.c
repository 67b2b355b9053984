#include "analyse/cause/hardware.h"

#include "analyse/cause/thresholds.h"
#include "analyse/robust.h"
#include "base/intern.h"

#include <inttypes.h>
#include <math.h>

#define FAULTY_THROTTLING                                                                          \
    (RS_THROTTLE_HARDWARE_SLOWDOWN | RS_THROTTLE_SOFTWARE_THERMAL | RS_THROTTLE_HARDWARE_THERMAL | \
     RS_THROTTLE_POWER_BRAKE)
#define STOPS (RS_SYMPTOM_GPU_STOPPED | RS_SYMPTOM_TRANSFER_STOPPED)

enum test {
    IS_SET,
    IS_HARDWARE_XID,
    HAS_FALLEN,
    IS_BELOW_PEERS,
    IS_FAR_ABOVE_PEERS,
};

/* Surest first. Drops, retransmissions and timeouts are left out: congestion and a dead peer cause them too. */
static const struct sign {
    enum rs_metric metric;
    enum test test;
    unsigned symptoms;
    enum rs_cause_kind cause;
    const char *before; /* the value, if `after` is given */
    const char *after;
} signs[] = {
    {RS_METRIC_gpu_lost, IS_SET, STOPS, RS_CAUSE_GPU_ERROR, "has fallen off the bus"},
    {RS_METRIC_gpu_xid, IS_HARDWARE_XID, STOPS, RS_CAUSE_GPU_ERROR, "reported Xid ", ""},
    {RS_METRIC_gpu_ecc_errors, IS_SET, STOPS, RS_CAUSE_GPU_ERROR, "had a memory error that ECC could not correct"},
    {RS_METRIC_port_up, HAS_FALLEN, RS_SYMPTOM_TRANSFER_STOPPED | RS_SYMPTOM_TRANSFER_SLOW, RS_CAUSE_NETWORK_ERROR,
     "went down"},
    {RS_METRIC_port_link_downs, IS_SET, RS_SYMPTOM_TRANSFER_STOPPED | RS_SYMPTOM_TRANSFER_SLOW, RS_CAUSE_NETWORK_ERROR,
     "lost its link"},
    {RS_METRIC_port_rate_mbps, IS_BELOW_PEERS, RS_SYMPTOM_TRANSFER_SLOW, RS_CAUSE_NETWORK_ERROR, "runs at ",
     " Mb/s, below that of other hosts"},
    {RS_METRIC_port_link_errors, IS_FAR_ABOVE_PEERS, RS_SYMPTOM_TRANSFER_SLOW, RS_CAUSE_NETWORK_ERROR, "had ",
     " link errors"},
    {RS_METRIC_gpu_pcie_lanes, IS_BELOW_PEERS, RS_SYMPTOM_TRANSFER_SLOW, RS_CAUSE_GPU_ERROR, "has only ",
     " PCIe lanes, fewer than its peers"},
    {RS_METRIC_gpu_nvlink_errors, IS_FAR_ABOVE_PEERS, RS_SYMPTOM_TRANSFER_SLOW, RS_CAUSE_GPU_ERROR, "had ",
     " NVLink errors"},
    {RS_METRIC_gpu_pcie_replays, IS_FAR_ABOVE_PEERS, RS_SYMPTOM_TRANSFER_SLOW, RS_CAUSE_GPU_ERROR, "had ",
     " PCIe replays"},
};

/* One part's counters in a view. */
struct part_counters {
    const char *part;
    int64_t value; /* the sum of an amount; the last of a level, which may be from before the view */
    bool is_in_view;
    bool has_fallen;
    int64_t hardware_xid; /* or 0 */
};

typedef RS_VEC(struct part_counters) readings;

static void take_counter(struct part_counters *reading, const struct rs_counter *counter, bool is_in_view)
{
    reading->is_in_view |= is_in_view;
    if (rs_metric_is_amount(counter->metric)) {
        reading->value += is_in_view ? RS_MIN(counter->value, INT64_MAX - reading->value) : 0;
        return;
    }
    reading->has_fallen |= is_in_view && counter->value < reading->value;
    reading->hardware_xid = is_in_view && rs_xid_is_hardware(counter->value) ? counter->value : reading->hardware_xid;
    reading->value = counter->value;
}

static readings read_parts(const struct rs_view *view, enum rs_metric metric)
{
    readings all = {0};
    struct rs_map places = {0};
    RS_VEC_FOR (counter, &view->rank->counters) {
        if (counter->metric == metric && counter->value >= 0 && counter->end_ns <= view->span.last_ns) {
            size_t place =
                (size_t)*rs_map_put(&places, (struct rs_key){.low = (uintptr_t)counter->part}, (int64_t)all.count);
            take_counter(place < all.count ? &all.items[place]
                                           : RS_VEC_PUSH(&all, (struct part_counters){counter->part}),
                         counter, rs_view_has(view, counter->end_ns));
        }
    }
    rs_map_free(&places);
    return all;
}

/* The median of the same port on the peers, or of their GPUs. NaN if none has it. */
static double usual_value(const struct rs_comparison *comparison, const struct sign *sign, const char *part)
{
    RS_VEC(double) values = {0};
    RS_VEC_FOR (peer, &comparison->peers) {
        readings theirs = read_parts(peer, sign->metric);
        RS_VEC_FOR (reading, &theirs) {
            if (sign->cause == RS_CAUSE_GPU_ERROR || reading->part == part) {
                RS_VEC_PUSH(&values, (double)reading->value);
            }
        }
        RS_VEC_FREE(&theirs);
    }
    double usual = values.count > 0 ? rs_median(values.items, values.count) : NAN;
    RS_VEC_FREE(&values);
    return usual;
}

static bool shows(const struct rs_comparison *comparison, const struct sign *sign, const struct part_counters *reading)
{
    switch (sign->test) {
    case IS_SET:
        return reading->is_in_view && reading->value > 0;
    case IS_HARDWARE_XID:
        return reading->hardware_xid > 0;
    case HAS_FALLEN:
        return reading->has_fallen;
    case IS_BELOW_PEERS:
        return (double)reading->value < usual_value(comparison, sign, reading->part);
    case IS_FAR_ABOVE_PEERS:
        return reading->value >= RS_LEAST_LINK_ERRORS &&
               (double)reading->value > RS_LINK_ERROR_RATIO * usual_value(comparison, sign, reading->part);
    }
    return false;
}

static struct rs_cause describe(const struct rs_comparison *comparison, const struct sign *sign,
                                const struct part_counters *reading)
{
    const char *host = comparison->subjects.items->rank->who.host;
    struct rs_out out = {0};
    if (sign->cause == RS_CAUSE_GPU_ERROR) {
        rs_printf(&out, "the GPU of %s", comparison->who);
    } else {
        rs_printf(&out, "port %s of %s", reading->part != NULL ? reading->part : "?",
                  host != NULL ? host : comparison->who);
    }
    rs_printf(&out, " %s", sign->before);
    if (sign->after != NULL) {
        rs_printf(&out, "%" PRId64 "%s", sign->test == IS_HARDWARE_XID ? reading->hardware_xid : reading->value,
                  sign->after);
    }
    return (struct rs_cause){sign->cause, rs_intern_out(&out)};
}

struct rs_cause rs_cause_from_errors(const struct rs_comparison *comparison, unsigned symptoms)
{
    struct rs_cause cause = {0};
    for (const struct sign *sign = signs; sign < signs + RS_COUNT_OF(signs); sign++) {
        if (cause.kind != RS_CAUSE_UNKNOWN || !(sign->symptoms & symptoms)) {
            continue;
        }
        readings parts = read_parts(comparison->subjects.items, sign->metric);
        RS_VEC_FOR (reading, &parts) {
            cause = shows(comparison, sign, reading) ? describe(comparison, sign, reading) : cause;
        }
        RS_VEC_FREE(&parts);
    }
    return cause;
}

/* The mean over the view of a level, or with a mask of whether it has any of those bits. 0 if it was never read. */
static double mean_level(const struct rs_view *view, enum rs_metric metric, int64_t mask)
{
    double sum = 0;
    double covered_ns = 0;
    int64_t until_ns = RS_NO_TIME;
    for (size_t i = view->rank->counters.count; i-- > 0;) {
        const struct rs_counter *counter = &view->rank->counters.items[i];
        if (counter->metric == metric && counter->value >= 0) {
            double ns = rs_view_overlap(view, counter->end_ns, until_ns);
            sum += ns * (double)(mask != 0 ? (counter->value & mask) != 0 : counter->value);
            covered_ns += ns;
            until_ns = counter->end_ns;
        }
    }
    return sum / fmax(covered_ns, 1);
}

static double mean_of(const struct rs_view *view, int metric)
{
    return mean_level(view, metric, 0);
}

/* An idle GPU lowers its clock too. */
struct rs_cause rs_cause_from_clock(const struct rs_comparison *comparison)
{
    const struct rs_view *view = comparison->subjects.items;
    struct rs_contrast clock = rs_comparison_measure(comparison, mean_of, RS_METRIC_gpu_clock_mhz);
    double ratio = clock.subject > 0 && clock.usual > 0 ? clock.subject / clock.usual : 1;
    bool says_so = mean_level(view, RS_METRIC_gpu_throttle_reasons, FAULTY_THROTTLING) >= RS_THROTTLED_SHARE;
    bool idles = mean_level(view, RS_METRIC_gpu_throttle_reasons, RS_THROTTLE_IDLE) >= RS_THROTTLED_SHARE;
    bool is_low =
        says_so ? ratio <= RS_THROTTLED_CLOCK_RATIO : comparison->is_on_device && !idles && ratio <= RS_LOW_CLOCK_RATIO;
    if (!is_low || 1 - ratio < RS_EXPLAINED_SHARE * comparison->lost_share) {
        return (struct rs_cause){0};
    }
    double heat = mean_of(view, RS_METRIC_gpu_temperature_c);
    return (struct rs_cause){RS_CAUSE_GPU_THROTTLED,
                             rs_intern_format("the GPU of %s runs at %.0f MHz against its peers' %.0f%s%s",
                                              comparison->who, clock.subject, clock.usual,
                                              says_so ? ", held back by heat or its power supply" : "",
                                              heat > 0 ? rs_intern_format(", at %.0f C", heat) : "")};
}

bool rs_saw_oom_kill(const struct rs_view *view)
{
    RS_VEC_FOR (counter, &view->rank->counters) {
        if (counter->metric == RS_METRIC_oom_kills && counter->value > 0 && rs_view_has(view, counter->end_ns)) {
            return true;
        }
    }
    return false;
}
