#include "plugin/cuda_events/poller.h"

#include "plugin/cuda_events/driver.h"
#include "plugin/cuda_events/timers.h"
#include "plugin/host/log.h"
#include "plugin/host/process.h"
#include "plugin/host/thread.h"
#include "plugin/providers/function_probes.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* The longer an operation has waited, the less often it is asked about. */
#define SHORTEST_PAUSE_NS (500 * RS_US)
#define LONGEST_PAUSE_NS (50 * RS_MS)
#define POLLS_PER_WAIT 16
/* At a teardown, an unfinished operation is evidence only if it has waited this long. */
#define STALL_NS (500 * RS_MS)
#define LONGEST_EXIT_NS (200 * RS_MS)
/* How far the GPU's account of a duration may exceed the host's. */
#define SLACK_NS RS_MS
/* After its last pass the poller answers every request at once. */
#define ALL_LATER_RINGS (1U << 30)

static struct {
    bool is_running;
    bool may_query;
    _Atomic bool is_exiting;
    struct rs_bell wake; /* its rings also number the requests for a pass */
    _Atomic uint32_t rings_served;
    struct rs_bell served;
} poller;

/* Events give a duration and no time of day, so the operation is put at the earliest that the polls allow. */
static void report_finish(struct rs_timer_ring *ring, const struct rs_timer *timer)
{
    float elapsed_ms = -1;
    int result = rs_cuda.elapsed_ms(&elapsed_ms, timer->start_event, timer->end_event);
    int64_t now_ns = rs_monotonic_ns();
    double elapsed_ns = (double)elapsed_ms * RS_MS;
    int64_t age_ns = now_ns - timer->recorded_ns;
    if (result != RS_CUDA_SUCCESS || !(elapsed_ns >= 0 && elapsed_ns <= (double)(age_ns + SLACK_NS))) {
        rs_copy_give_up(timer->op);
        return;
    }
    int64_t duration_ns = (int64_t)elapsed_ns;
    int64_t start_ns = RS_MAX(timer->unstarted_ns, timer->unfinished_ns - duration_ns);
    start_ns = RS_MAX(start_ns, RS_MIN(ring->last_end_ns, now_ns - duration_ns));
    ring->last_end_ns = start_ns + duration_ns;
    rs_copy_report(timer->op, (struct rs_copy_progress){RS_COPY_FINISHED, start_ns, ring->last_end_ns});
}

/* True if the timer is finished with. */
static bool poll_timer(struct rs_timer_ring *ring, struct rs_timer *timer)
{
    if (!poller.may_query) {
        rs_copy_give_up(timer->op);
        return true;
    }
    int64_t now_ns = rs_monotonic_ns();
    int result = rs_cuda.query_event(timer->end_event);
    if (result == RS_CUDA_SUCCESS) {
        report_finish(ring, timer);
        return true;
    }
    if (result != RS_CUDA_NOT_READY) {
        rs_copy_give_up(timer->op);
        return true;
    }
    timer->unfinished_ns = now_ns;
    if (rs_cuda.query_event(timer->start_event) == RS_CUDA_SUCCESS) {
        int64_t start_ns = RS_MAX(timer->unstarted_ns, ring->last_end_ns);
        rs_copy_report(timer->op, (struct rs_copy_progress){RS_COPY_RUNNING, start_ns});
    } else {
        timer->unstarted_ns = now_ns;
    }
    return false;
}

/* One communicator's operations run in turn, so only the oldest is asked about. Gives it if it is unfinished. */
static const struct rs_timer *poll_in_turn(struct rs_timer_ring *ring)
{
    for (uint32_t read = RS_LOAD(ring->read); read != RS_ACQUIRE(ring->recorded); read++) {
        struct rs_timer *timer = &ring->timers[read % RS_TIMERS_PER_COMM];
        if (RS_LOAD(ring->state) == RS_RING_ABANDONED || !poll_timer(ring, timer)) {
            return timer;
        }
        RS_RELEASE(ring->read, read + 1);
    }
    return NULL;
}

static void destroy_event(struct rs_timer_ring *ring, void **event)
{
    if (*event != NULL && RS_LOAD(ring->state) != RS_RING_ABANDONED) {
        rs_cuda.destroy_event(*event);
    }
    *event = NULL;
}

static void close_ring(struct rs_timer_ring *ring, bool is_stalled)
{
    for (uint32_t read = RS_LOAD(ring->read); !is_stalled && read != RS_LOAD(ring->recorded); read++) {
        rs_copy_give_up(ring->timers[read % RS_TIMERS_PER_COMM].op);
    }
    RS_RELEASE(ring->read, RS_LOAD(ring->recorded));
    for (int i = 0; i < RS_TIMERS_PER_COMM; i++) {
        destroy_event(ring, &ring->timers[i].start_event);
        destroy_event(ring, &ring->timers[i].end_event);
    }
    uint8_t closing = RS_RING_CLOSING;
    atomic_compare_exchange_strong(&ring->state, &closing, RS_RING_CLOSED);
}

/* Gives the time at which to look again. */
static int64_t poll_ring(struct rs_timer_ring *ring)
{
    uint8_t state = RS_ACQUIRE(ring->state);
    bool has_timers = state == RS_RING_OPEN && RS_LOAD(ring->read) != RS_ACQUIRE(ring->recorded);
    if (!has_timers && state != RS_RING_CLOSING) {
        return INT64_MAX;
    }
    RS_PROBE_FUNCTION();
    /* If this fails, so do the queries, or they did not need it. */
    rs_cuda.set_context(ring->context);
    const struct rs_timer *oldest = poll_in_turn(ring);
    int64_t now_ns = rs_monotonic_ns();
    int64_t waited_ns = oldest != NULL ? now_ns - RS_MAX(oldest->recorded_ns, ring->last_end_ns) : 0;
    if (state == RS_RING_CLOSING) {
        close_ring(ring, waited_ns >= STALL_NS);
    }
    rs_cuda.set_context(NULL);
    int64_t pause_ns = RS_MIN(RS_MAX(waited_ns / POLLS_PER_WAIT, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
    return oldest != NULL ? now_ns + pause_ns : INT64_MAX;
}

static int64_t poll_rings(void)
{
    int64_t due_ns = INT64_MAX;
    for (uint32_t index = 0; index < RS_ACQUIRE(rs_tables.comm_count); index++) {
        struct rs_timer_ring *ring = RS_ACQUIRE(rs_timer_rings[index]);
        int64_t ring_due_ns = ring != NULL ? poll_ring(ring) : INT64_MAX;
        due_ns = RS_MIN(due_ns, ring_due_ns);
    }
    return due_ns;
}

static void *run(void *argument RS_UNUSED)
{
    /* Unless this thread opts out, a query from it breaks a capture on any other. */
    poller.may_query = rs_cuda.exchange_capture_mode(&(int){RS_CUDA_RELAXED_CAPTURE}) == RS_CUDA_SUCCESS;
    for (bool is_exiting = false; !is_exiting;) {
        uint32_t rings = RS_ACQUIRE(poller.wake.rings);
        is_exiting = RS_ACQUIRE(poller.is_exiting);
        int64_t due_ns = poll_rings();
        RS_RELEASE(poller.rings_served, is_exiting ? rings + ALL_LATER_RINGS : rings);
        rs_bell_ring(&poller.served);
        rs_bell_wait(&poller.wake, rings, is_exiting ? 0 : due_ns);
    }
    return NULL;
}

/* Registered after CUDA's own handler, and so run before it. */
static void at_exit(void)
{
    if (rs_this_process.pid == getpid()) {
        RS_RELEASE(poller.is_exiting, true);
        rs_poller_await_pass(rs_monotonic_ns() + LONGEST_EXIT_NS);
    }
}

static void start_once(void)
{
    struct rs_error error;
    poller.is_running = rs_thread_start("rankscope-copy", run, NULL, &error);
    if (poller.is_running) {
        atexit(at_exit);
    } else {
        rs_log("warning: %s; copy-engine collectives are not timed", error.message);
    }
}

bool rs_poller_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
    return poller.is_running;
}

void rs_poller_wake(void)
{
    rs_bell_ring(&poller.wake);
}

void rs_poller_await_pass(int64_t deadline_ns)
{
    uint32_t wanted = atomic_fetch_add(&poller.wake.rings, 1) + 1;
    rs_poller_wake();
    for (;;) {
        uint32_t rings = RS_ACQUIRE(poller.served.rings);
        if ((int32_t)(RS_ACQUIRE(poller.rings_served) - wanted) >= 0 || rs_monotonic_ns() >= deadline_ns) {
            return;
        }
        rs_bell_wait(&poller.served, rings, deadline_ns);
    }
}
