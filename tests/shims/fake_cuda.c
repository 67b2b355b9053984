/*
 * Stands in for the events of CUDA's driver, and ends the process on a call that would harm a real job.
 *
 * There is one queue of work. A stream's handle says what happens between two events on it: that many milliseconds
 * of work, or one of the troubles below. FAKE_CUDA_FAILS names a function that fails. At exit it prints its counts.
 */
#include "base/clock.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAIL_IF_TOLD()                               \
    if (strcmp(failing_function(), __func__) == 0) { \
        return UNKNOWN_ERROR;                        \
    }
#define MAX_EVENTS 4096

enum {
    NOT_READY = 600,
    UNKNOWN_ERROR = 999,
    RELAXED = 2,
    CAPTURING_STREAM = 1000001,
    BLOCKING_STREAM = 1000002, /* a query of its events never returns */
};

struct event {
    bool exists;
    bool blocks;
    int64_t done_ns;
};

static struct event events[MAX_EVENTS];
static _Atomic int created;
static _Atomic int destroyed;
static int recorded;
static int64_t busy_until_ns;
/* LeakSanitizer crashes on the other model in a library that is loaded late. */
static _Thread_local int capture_mode __attribute__((tls_model("initial-exec")));

static const char *failing_function(void)
{
    const char *name = getenv("FAKE_CUDA_FAILS");
    return name != NULL ? name : "";
}

static void insist(bool condition, const char *harm)
{
    if (!condition) {
        fprintf(stderr, "fake_cuda: %s\n", harm);
        abort();
    }
}

#pragma GCC visibility push(default)
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

int cuCtxGetCurrent(void **context)
{
    *context = strcmp(failing_function(), __func__) == 0 ? NULL : events;
    return 0;
}

int cuCtxSetCurrent(void *context)
{
    insist(context == NULL || context == events, "not a context");
    return 0;
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
    FAIL_IF_TOLD()
    int before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return 0;
}

int cuStreamIsCapturing(uintptr_t stream, int *status)
{
    FAIL_IF_TOLD()
    *status = stream == CAPTURING_STREAM;
    return 0;
}

int cuEventCreate(struct event **event, unsigned flags)
{
    FAIL_IF_TOLD()
    insist(flags == 0 && created < MAX_EVENTS, "too many events, or the wrong kind");
    *event = &events[created++];
    (*event)->exists = true;
    return 0;
}

int cuEventDestroy_v2(struct event *event)
{
    insist(event->exists, "destroyed twice");
    event->exists = false;
    destroyed++;
    return 0;
}

int cuEventRecord(struct event *event, uintptr_t stream)
{
    FAIL_IF_TOLD()
    insist(event->exists && stream != CAPTURING_STREAM, "recorded into a graph, or after being destroyed");
    bool is_end = recorded++ % 2 == 1;
    int64_t now_ns = rs_monotonic_ns();
    busy_until_ns = is_end ? busy_until_ns + (int64_t)stream * RS_MS : RS_MAX(busy_until_ns, now_ns);
    event->done_ns = busy_until_ns;
    event->blocks = stream == BLOCKING_STREAM;
    return 0;
}

int cuEventQuery(const struct event *event)
{
    FAIL_IF_TOLD()
    insist(event->exists && capture_mode == RELAXED, "a query that could break another thread's capture");
    rs_sleep_until(event->blocks ? INT64_MAX : 0);
    return rs_monotonic_ns() >= event->done_ns ? 0 : NOT_READY;
}

int cuEventElapsedTime(float *milliseconds, const struct event *from, const struct event *to)
{
    FAIL_IF_TOLD()
    *milliseconds = (float)(to->done_ns - from->done_ns) / RS_MS;
    return cuEventQuery(to);
}

__attribute__((destructor)) static void print_counts(void)
{
    printf("%d %d\n", created, destroyed);
}
