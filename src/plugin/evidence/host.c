/* Reads what the host does to the rank: waits for a CPU, its cgroup's limits, and pressure. */
#include "base/clock.h"
#include "base/text.h"
#include "plugin/evidence/meter.h"
#include "plugin/evidence/sampler.h"
#include "plugin/evidence/system_file.h"
#include "plugin/host/process.h"

#include <poll.h>
#include <stdio.h>
#include <sys/resource.h>

#define READ_EVERY_NS (500 * RS_MS)
#define LEAST_BETWEEN_EVENTS_NS (50 * RS_MS)

/* Where a file is. Any other text is the controller of a cgroup of version 1. */
#define IN_CGROUP_2 ""
#define IN_MAIN_THREAD "/proc/self"
#define IN_PRESSURE "/proc/pressure"

/* The first of a metric's files that gives a number is the one that is read. */
static const struct origin {
    enum rs_metric metric;
    const char *place;
    const char *file;
    const char *key;
    int64_t multiplier;
    int64_t divisor;
} origins[] = {
    {RS_METRIC_cpu_ns, IN_MAIN_THREAD, "schedstat", "", 1, 1},
    {RS_METRIC_run_queue_ns, IN_MAIN_THREAD, "schedstat", " ", 1, 1},
    {RS_METRIC_cpu_throttled_ns, IN_CGROUP_2, "cpu.stat.local", "throttled_usec ", RS_US, 1},
    {RS_METRIC_cpu_throttled_ns, IN_CGROUP_2, "cpu.stat", "throttled_usec ", RS_US, 1},
    {RS_METRIC_cpu_throttled_ns, "cpu", "cpu.stat.local", "throttled_time ", 1, 1},
    {RS_METRIC_cpu_throttled_ns, "cpu", "cpu.stat", "throttled_time ", 1, 1},
    {RS_METRIC_oom_kills, IN_CGROUP_2, "memory.events", "oom_kill ", 1, 1},
    {RS_METRIC_oom_kills, "memory", "memory.oom_control", "oom_kill ", 1, 1},
    {RS_METRIC_memory_mib, IN_CGROUP_2, "memory.current", "", 1, RS_MIB},
    {RS_METRIC_memory_mib, "memory", "memory.usage_in_bytes", "", 1, RS_MIB},
    {RS_METRIC_memory_limit_mib, IN_CGROUP_2, "memory.max", "", 1, RS_MIB},
    {RS_METRIC_memory_limit_mib, "memory", "memory.limit_in_bytes", "", 1, RS_MIB},
    {RS_METRIC_cpu_pressure_ns, IN_CGROUP_2, "cpu.pressure", "total=", RS_US, 1},
    {RS_METRIC_cpu_pressure_ns, IN_PRESSURE, "cpu", "total=", RS_US, 1},
    {RS_METRIC_memory_pressure_ns, IN_CGROUP_2, "memory.pressure", "total=", RS_US, 1},
    {RS_METRIC_memory_pressure_ns, IN_PRESSURE, "memory", "total=", RS_US, 1},
    {RS_METRIC_io_pressure_ns, IN_CGROUP_2, "io.pressure", "total=", RS_US, 1},
    {RS_METRIC_io_pressure_ns, IN_PRESSURE, "io", "total=", RS_US, 1},
};

struct gauge {
    const struct origin *origin; /* NULL if the metric cannot be read */
    struct rs_descriptor file;
};

/* Lines of /proc/self/cgroup are "NUMBER:CONTROLLER,CONTROLLER:PATH", with no controller for version 2. */
static bool find_cgroup(const char *controller, char *path, size_t size)
{
    char text[4 * RS_KIB];
    char *rest = rs_system_text_in("/proc/self", "cgroup", text, sizeof text);
    for (char *line = NULL; (line = strsep(&rest, "\n")) != NULL;) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        while (line != NULL && controllers != NULL) {
            if (strcmp(strsep(&controllers, ","), controller) == 0) {
                rs_text_copy(path, size, line);
                return true;
            }
        }
    }
    return false;
}

static struct rs_descriptor if_readable(struct rs_descriptor file, const struct origin *origin)
{
    if (rs_system_number(file, origin->key) < 0) {
        rs_descriptor_close(&file);
    }
    return file;
}

/* The nearest cgroup that has it. A controller may be on only further up, and a container sees its own as the root. */
static struct rs_descriptor open_in_cgroup(const struct origin *origin)
{
    char path[PATH_MAX];
    struct rs_descriptor file = RS_NO_DESCRIPTOR;
    for (bool has_more = find_cgroup(origin->place, path, sizeof path); has_more && file.number < 0;) {
        file =
            rs_system_open("%s/fs/cgroup/%s%s/%s", rs_this_process.settings.sysfs, origin->place, path, origin->file);
        file = if_readable(file, origin);
        char *last_slash = strrchr(path, '/');
        has_more = last_slash != NULL;
        *(has_more ? last_slash : path) = '\0';
    }
    return file;
}

static struct rs_descriptor open_origin(const struct origin *origin)
{
    return *origin->place == '/' ? if_readable(rs_system_open("%s/%s", origin->place, origin->file), origin)
                                 : open_in_cgroup(origin);
}

static void open_gauges(struct gauge gauges[RS_METRIC_COUNT])
{
    for (const struct origin *origin = origins; origin < origins + RS_COUNT_OF(origins); origin++) {
        if (gauges[origin->metric].origin == NULL) {
            struct rs_descriptor file = open_origin(origin);
            gauges[origin->metric] = (struct gauge){file.number >= 0 ? origin : NULL, file};
        }
    }
}

/* All are checked first, since a file that is opened may get the number of another that the job has closed. */
static void reopen_closed_gauges(struct gauge gauges[RS_METRIC_COUNT])
{
    for (struct gauge *gauge = gauges; gauge < gauges + RS_METRIC_COUNT; gauge++) {
        if (gauge->origin != NULL && !rs_descriptor_is_open(gauge->file)) {
            gauge->file = RS_NO_DESCRIPTOR;
        }
    }
    for (struct gauge *gauge = gauges; gauge < gauges + RS_METRIC_COUNT; gauge++) {
        if (gauge->origin != NULL && gauge->file.number < 0) {
            gauge->file = open_origin(gauge->origin);
        }
    }
}

static void read_gauge(const struct gauge *gauge, struct rs_meter *meter)
{
    const struct origin *origin = gauge->origin;
    int64_t number = origin != NULL ? rs_system_number(gauge->file, origin->key) : RS_UNKNOWN;
    if (number >= 0 && !__builtin_mul_overflow(number, origin->multiplier, &number)) {
        rs_meter_note(meter, origin->metric, number / origin->divisor);
    }
}

/*
 * The launcher stops the survivors of an OOM kill within moments, so the pause watches for one, which version 2
 * announces. It also announces each time that the limit is reached, which can be very often.
 */
static void pause_for_oom_kill(const struct rs_sampler *sampler, const struct gauge *kills, struct rs_meter *meter,
                               int64_t pause_ns)
{
    int64_t until_ns = rs_monotonic_ns() + pause_ns;
    for (; pause_ns > 0; pause_ns = until_ns - rs_monotonic_ns()) {
        struct pollfd watched = {rs_descriptor_fd(kills->file), POLLPRI};
        struct timespec timeout = rs_timespec(pause_ns);
        if (ppoll(&watched, 1, &timeout, NULL) <= 0) {
            break;
        }
        int64_t before = meter->last[RS_METRIC_oom_kills].value;
        read_gauge(kills, meter);
        if (meter->last[RS_METRIC_oom_kills].value != before) {
            sampler->status->flush_soon();
        }
        rs_sleep_ns(RS_MIN(pause_ns, LEAST_BETWEEN_EVENTS_NS));
    }
    rs_sleep_until(until_ns);
}

void *rs_sample_host(void *argument)
{
    struct rs_sampler *sampler = argument;
    struct gauge gauges[RS_METRIC_COUNT] = {0};
    struct rs_meter meter = {0};
    open_gauges(gauges);
    for (;;) {
        reopen_closed_gauges(gauges);
        for (int metric = 0; metric < RS_METRIC_COUNT; metric++) {
            read_gauge(&gauges[metric], &meter);
        }
        struct rusage usage;
        rs_meter_note(&meter, RS_METRIC_major_faults,
                      getrusage(RUSAGE_SELF, &usage) == 0 ? usage.ru_majflt : RS_UNKNOWN);
        pause_for_oom_kill(sampler, &gauges[RS_METRIC_oom_kills], &meter,
                           rs_sampler_next_pause(sampler, READ_EVERY_NS, RS_SHARE_OF_HOST));
        rs_sampler_await_recording(sampler);
    }
}
