#include "plugin/cuda_events/poller.h"

#include "plugin/cuda_events/driver.h"
#include "plugin/cuda_events/queue.h"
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
/* A replay's events have to be read before the graph is launched again. */
#define POLLS_PER_REPLAY_WAIT 512
/* At a teardown, an unfinished operation is evidence only if it has waited this long. */
#define STALL_NS (500 * RS_MS)
#define LONGEST_EXIT_NS (200 * RS_MS)
/* After its last pass the poller answers every request at once. */
#define ALL_LATER_REQUESTS (1U << 30)

enum news {
    WANTS_WAKING,
    NOTHING_NEW,
    NEW_TIMERS,
};

static struct {
    bool is_running;
    bool may_query;
    _Atomic bool is_exiting;
    _Atomic uint8_t news;
    struct rs_wakeup wake; /* its count also numbers the requests for a pass */
    _Atomic uint32_t requests_served;
    struct rs_wakeup served;
} poller;

static void destroy_event(struct rs_comm_timers *timers, void **event)
{
    if (*event != NULL && RS_LOAD(timers->state) != RS_TIMERS_ABANDONED) {
        rs_cuda.destroy_event(*event);
    }
    *event = NULL;
}

static void destroy_events(struct rs_comm_timers *timers, struct rs_event_pair *events)
{
    if (events->start != NULL) {
        destroy_event(timers, &events->start);
        destroy_event(timers, &events->end);
    }
}

/* NCCL frees a communicator only after the graphs that captured it, so their events can go too. */
static void close_timers(struct rs_comm_timers *timers)
{
    destroy_event(timers, &timers->direct.last.events.end);
    for (int i = 0; i < RS_DIRECT_TIMERS; i++) {
        destroy_events(timers, &timers->direct_timers[i].events);
    }
    for (int i = 0; timers->has_captures && i < RS_CAPTURED_LAUNCHES; i++) {
        destroy_events(timers, &timers->captured[i].events);
    }
    timers->replays.last.events.end = NULL;
    uint8_t closing = RS_TIMERS_CLOSING;
    atomic_compare_exchange_strong(&timers->state, &closing, RS_TIMERS_CLOSED);
}

static bool has_timers(const struct rs_timer_queue *queue)
{
    return RS_LOAD(queue->read) != RS_ACQUIRE(queue->recorded);
}

/* Gives the time at which to look again. */
static int64_t poll_queue(struct rs_comm_timers *timers, struct rs_timer_queue *queue, int polls_per_wait,
                          bool is_closing)
{
    int64_t waited_ns = poller.may_query ? rs_timer_queue_poll(timers, queue) : -1;
    if (is_closing || !poller.may_query) {
        rs_timer_queue_clear(timers, queue, waited_ns >= STALL_NS);
    }
    int64_t pause_ns = RS_MIN(RS_MAX(waited_ns / polls_per_wait, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
    return waited_ns >= 0 ? rs_monotonic_ns() + pause_ns : INT64_MAX;
}

static int64_t poll_comm(struct rs_comm_timers *timers)
{
    uint8_t state = RS_ACQUIRE(timers->state);
    bool is_closing = state == RS_TIMERS_CLOSING;
    if (!is_closing && !(state == RS_TIMERS_OPEN && (has_timers(&timers->direct) || has_timers(&timers->replays)))) {
        return INT64_MAX;
    }
    RS_PROBE_FUNCTION();
    /* If this fails, so do the queries, or they did not need it. */
    rs_cuda.set_context(timers->context);
    int64_t direct_ns = poll_queue(timers, &timers->direct, POLLS_PER_WAIT, is_closing);
    int64_t replays_ns = poll_queue(timers, &timers->replays, POLLS_PER_REPLAY_WAIT, is_closing);
    if (is_closing) {
        close_timers(timers);
    }
    rs_cuda.set_context(NULL);
    return RS_MIN(direct_ns, replays_ns);
}

static int64_t poll_comms(void)
{
    int64_t due_ns = INT64_MAX;
    for (uint32_t index = 0; index < RS_ACQUIRE(rs_tables.comm_count); index++) {
        struct rs_comm_timers *timers = RS_ACQUIRE(rs_comm_timers[index]);
        int64_t comm_due_ns = timers != NULL ? poll_comm(timers) : INT64_MAX;
        due_ns = RS_MIN(due_ns, comm_due_ns);
    }
    return due_ns;
}

/* While timers keep coming it looks at its own pace, which spares the launching thread a system call for each. */
static int64_t make_pass(void)
{
    uint8_t news = atomic_exchange(&poller.news, NOTHING_NEW);
    int64_t due_ns = poll_comms();
    uint8_t nothing = NOTHING_NEW;
    bool may_sleep = news != NEW_TIMERS && atomic_compare_exchange_strong(&poller.news, &nothing, WANTS_WAKING);
    return may_sleep ? due_ns : rs_monotonic_ns() + SHORTEST_PAUSE_NS;
}

static void *run(void *argument RS_UNUSED)
{
    /* Unless this thread opts out, a query from it breaks a capture on any other. */
    poller.may_query = rs_cuda.exchange_capture_mode(&(int){RS_CUDA_RELAXED_CAPTURE}) == RS_CUDA_SUCCESS;
    for (bool is_exiting = false; !is_exiting;) {
        uint32_t seen = RS_ACQUIRE(poller.wake.sent);
        is_exiting = RS_ACQUIRE(poller.is_exiting);
        int64_t due_ns = make_pass();
        RS_RELEASE(poller.requests_served, is_exiting ? seen + ALL_LATER_REQUESTS : seen);
        rs_wakeup_send(&poller.served);
        rs_wakeup_wait(&poller.wake, seen, is_exiting ? 0 : due_ns);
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
    poller.is_running = rs_thread_start("rankscope-cuda", run, NULL, &error);
    if (poller.is_running) {
        atexit(at_exit);
    } else {
        rs_log("warning: %s; nothing is timed by CUDA events", error.message);
    }
}

bool rs_poller_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
    return poller.is_running;
}

void rs_poller_notify(void)
{
    if (atomic_exchange(&poller.news, NEW_TIMERS) == WANTS_WAKING) {
        rs_wakeup_send(&poller.wake);
    }
}

void rs_poller_await_pass(int64_t deadline_ns)
{
    uint32_t wanted = atomic_fetch_add(&poller.wake.sent, 1) + 1;
    rs_wakeup_send(&poller.wake);
    for (;;) {
        uint32_t seen = RS_ACQUIRE(poller.served.sent);
        if ((int32_t)(RS_ACQUIRE(poller.requests_served) - wanted) >= 0 || rs_monotonic_ns() >= deadline_ns) {
            return;
        }
        rs_wakeup_wait(&poller.served, seen, deadline_ns);
    }
}
