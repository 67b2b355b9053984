/*
 * Stands in for the events of CUDA's driver, and ends the process on a call that would harm a real job.
 *
 * There is one queue of work. A stream's handle says what happens between two events on it: that many milliseconds
 * of work, or one of the troubles below. FAKE_CUDA_FAILS names a function that fails. At exit it prints its counts.
 * A script calls the functions at the end to act as the job and its GPU would.
 */
#include "base/clock.h"

#include <pthread.h>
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
    GRAPH_STREAMS = 2000000,   /* and up: being captured, with the milliseconds added */
    EXTERNAL = 1,
};

struct event {
    bool exists;
    _Atomic bool blocks;
    _Atomic bool was_read;
    _Atomic int64_t done_ns;
};

struct node {
    struct event *event;
    uintptr_t stream;
};

static struct event events[MAX_EVENTS];
static struct node graph[MAX_EVENTS];
static int nodes;
static _Atomic int created;
static _Atomic int destroyed;
static int recorded;
static int64_t busy_until_ns;
static _Atomic bool is_being_read;
static _Atomic pthread_t host_function_thread;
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

static bool is_capturing(uintptr_t stream)
{
    return stream == CAPTURING_STREAM || stream >= GRAPH_STREAMS;
}

static void enqueue(struct event *event, uintptr_t stream)
{
    bool is_end = recorded++ % 2 == 1;
    int64_t now_ns = rs_monotonic_ns();
    busy_until_ns = is_end ? busy_until_ns + (int64_t)stream * RS_MS : RS_MAX(busy_until_ns, now_ns);
    event->done_ns = busy_until_ns;
    event->was_read = false;
    event->blocks = stream == BLOCKING_STREAM;
}

#pragma GCC visibility push(default)
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

int cuCtxGetCurrent(void **context)
{
    insist(host_function_thread != pthread_self(), "a call in a host function");
    *context = strcmp(failing_function(), __func__) == 0 ? NULL : events;
    return 0;
}

int cuCtxSetCurrent(void *context)
{
    insist(context == NULL || context == events, "not a context");
    is_being_read = context != NULL;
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
    *status = is_capturing(stream);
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
    insist(event->exists && !is_capturing(stream), "recorded into a graph, or after being destroyed");
    enqueue(event, stream);
    return 0;
}

int cuEventRecordWithFlags(struct event *event, uintptr_t stream, unsigned flags)
{
    insist(event->exists && stream >= GRAPH_STREAMS && flags == EXTERNAL, "not an event node of a graph");
    graph[nodes++] = (struct node){event, stream - GRAPH_STREAMS};
    return 0;
}

int cuEventQuery(const struct event *event)
{
    FAIL_IF_TOLD()
    insist(event->exists && capture_mode == RELAXED, "a query that could break another thread's capture");
    rs_sleep_until(event->blocks ? INT64_MAX : 0);
    return rs_monotonic_ns() >= event->done_ns ? 0 : NOT_READY;
}

int cuEventElapsedTime(float *milliseconds, const struct event *from, struct event *to)
{
    FAIL_IF_TOLD()
    *milliseconds = (float)(to->done_ns - from->done_ns) / RS_MS;
    int result = cuEventQuery(from) != 0 ? NOT_READY : cuEventQuery(to);
    to->was_read = result == 0;
    return result;
}

void fake_cuda_launch_graph(void)
{
    for (int i = 0; i < nodes; i++) {
        graph[i].event->done_ns = INT64_MAX;
    }
}

/* Returns once its last event has been read, and the reader has let go of the context. */
void fake_cuda_run_graph(void)
{
    for (int i = 0; i < nodes; i++) {
        enqueue(graph[i].event, graph[i].stream);
    }
    while (!graph[nodes - 1].event->was_read || is_being_read) {
        rs_sleep_ns(RS_MS);
    }
}

void fake_cuda_synchronize(void)
{
    rs_sleep_until(busy_until_ns);
}

void fake_cuda_enter_host_function(void)
{
    host_function_thread = pthread_self();
}

void fake_cuda_print_records(void)
{
    printf("%d\n", recorded);
}

__attribute__((destructor)) static void print_counts(void)
{
    printf("%d %d\n", created, destroyed);
}
