#include "plugin/cuda_events/timing.h"

#include "plugin/cuda_events/driver.h"
#include "plugin/cuda_events/poller.h"
#include "plugin/cuda_events/timers.h"
#include "plugin/host/process.h"
#include "plugin/providers/function_probes.h"

#define LONGEST_CLOSE_NS (200 * RS_MS)

static bool has_driver;

void rs_timers_begin(void)
{
    /* A forked child has its parent's pointers, and cannot use its parent's CUDA. */
    static bool has_begun;
    has_driver = !has_begun && rs_this_process.abi >= RS_ABI_API_EVENTS && rs_cuda_find();
    has_begun = true;
}

bool rs_timers_can_time(enum rs_timed_work work)
{
    int allowed = rs_this_process.settings.cuda_events;
    if (work == RS_TIMED_REPLAY) {
        return has_driver && allowed >= RS_CUDA_EVENTS_GRAPHS && rs_cuda.record_event_with_flags != NULL;
    }
    return has_driver && allowed >= RS_CUDA_EVENTS_DIRECT;
}

static struct rs_comm_timers *timers_of(uint32_t comm_index)
{
    return has_driver ? RS_ACQUIRE(rs_comm_timers[comm_index % RS_MAX_COMMS]) : NULL;
}

static struct rs_comm_timers *open_timers(uint32_t comm_index)
{
    int saved_errno = errno;
    struct rs_comm_timers *timers = timers_of(comm_index);
    if (timers == NULL && rs_poller_start() && (timers = rs_map_table(sizeof *timers, false)) != NULL) {
        timers->direct = (struct rs_timer_queue){timers->direct_timers, RS_DIRECT_TIMERS};
        timers->replays = (struct rs_timer_queue){timers->replay_timers, RS_REPLAY_TIMERS};
        RS_RELEASE(rs_comm_timers[comm_index], timers);
    } else if (timers != NULL && RS_ACQUIRE(timers->state) == RS_TIMERS_CLOSED) {
        timers->context = NULL;
        RS_RELEASE(timers->state, RS_TIMERS_OPEN);
    }
    errno = saved_errno;
    return timers;
}

/* Events belong to the context that was current when the first was made. */
static bool is_in_context(struct rs_comm_timers *timers)
{
    void *context = NULL;
    if (rs_cuda.get_context(&context) != RS_CUDA_SUCCESS || context == NULL) {
        return false;
    }
    if (timers->context == NULL) {
        timers->context = context;
    }
    return timers->context == context;
}

static bool has_capture_status(void *stream, int wanted)
{
    int status = 0;
    return rs_cuda.is_capturing(stream, &status) == RS_CUDA_SUCCESS && status == wanted;
}

/* In the relaxed mode, so that the driver cannot hold it against a capture on this thread or another. */
static bool make_event(void **event)
{
    int mode = RS_CUDA_RELAXED_CAPTURE;
    if (*event == NULL && rs_cuda.exchange_capture_mode(&mode) == RS_CUDA_SUCCESS) {
        void *made = NULL;
        *event = rs_cuda.create_event(&made, 0) == RS_CUDA_SUCCESS ? made : NULL;
        rs_cuda.exchange_capture_mode(&mode);
    }
    return *event != NULL;
}

static bool make_events(struct rs_event_pair *events)
{
    return make_event(&events->start) && make_event(&events->end);
}

/* NULL if the queue is full. */
static struct rs_timer *next_timer(struct rs_timer_queue *queue)
{
    uint32_t recorded = RS_LOAD(queue->recorded);
    return recorded - RS_ACQUIRE(queue->read) < queue->capacity ? rs_timer_at(queue, recorded) : NULL;
}

static void begin_timer(struct rs_timer *timer, uint8_t work, uint32_t key)
{
    timer->work = work;
    timer->key = key;
    timer->began_ns = rs_monotonic_ns();
    timer->launched_ns = timer->began_ns;
    timer->unstarted_ns = timer->began_ns;
    timer->unfinished_ns = timer->began_ns;
}

static void begin_report(struct rs_comm_timers *timers, uint8_t work, uint32_t key)
{
    struct rs_timer_report *report = &timers->reports[work][key % RS_TIMER_REPORTS];
    RS_STORE(report->expected, 1);
    RS_STORE(report->recorded, 0);
    RS_STORE(report->finished, 0);
    RS_STORE(report->is_given_up, false);
    RS_STORE(report->is_doubtful, false);
    RS_STORE(report->start_ns, RS_NO_TIME);
    RS_RELEASE(report->key, key);
}

static void hand_over(struct rs_comm_timers *timers, struct rs_timer_queue *queue, const struct rs_timer *timer)
{
    struct rs_timer_report *report = &timers->reports[timer->work][timer->key % RS_TIMER_REPORTS];
    RS_STORE(report->recorded, RS_LOAD(report->recorded) + 1);
    RS_RELEASE(queue->recorded, RS_LOAD(queue->recorded) + 1);
    rs_poller_notify();
}

/* One whose stop never came. */
static void drop_open_timer(struct rs_comm_timers *timers)
{
    if (RS_LOAD(timers->starter) != 0) {
        RS_STORE(timers->starter, 0);
        rs_timer_give_up(timers, timers->work, timers->key);
    }
}

bool rs_timer_expect(uint32_t comm_index, enum rs_timed_work work, uint32_t key)
{
    struct rs_comm_timers *timers = rs_timers_can_time(work) ? open_timers(comm_index) : NULL;
    if (timers == NULL) {
        return false;
    }
    drop_open_timer(timers);
    bool continues = timers->work == work && timers->key == key;
    struct rs_timer_report *report = continues ? rs_timer_report(timers, work, key) : NULL;
    if (report != NULL) {
        RS_STORE(report->expected, RS_LOAD(report->expected) + 1);
    } else {
        begin_report(timers, work, key);
    }
    timers->work = work;
    timers->key = key;
    return true;
}

/* An event recorded during a capture would become part of the job's graph. */
static bool can_record_directly(struct rs_comm_timers *timers)
{
    return is_in_context(timers) && has_capture_status(timers->stream, RS_CUDA_NOT_CAPTURING);
}

bool rs_timer_start(uint32_t comm_index, void *stream)
{
    RS_PROBE_FUNCTION();
    struct rs_comm_timers *timers = timers_of(comm_index);
    if (timers == NULL) {
        return false;
    }
    int saved_errno = errno;
    struct rs_timer *timer = next_timer(&timers->direct);
    timers->stream = stream;
    bool has_started = timer != NULL && can_record_directly(timers) && make_events(&timer->events);
    if (has_started) {
        begin_timer(timer, timers->work, timers->key);
        has_started = rs_cuda.record_event(timer->events.start, stream) == RS_CUDA_SUCCESS;
    }
    if (has_started) {
        RS_STORE(timers->starter, pthread_self());
    } else {
        rs_timer_give_up(timers, timers->work, timers->key);
    }
    errno = saved_errno;
    return has_started;
}

RS_OUT_OF_LINE void rs_timer_stop(uint32_t comm_index, uint32_t key)
{
    RS_PROBE_FUNCTION();
    struct rs_comm_timers *timers = timers_of(comm_index);
    if (timers == NULL || RS_LOAD(timers->starter) != pthread_self() || timers->key != key) {
        return;
    }
    int saved_errno = errno;
    struct rs_timer *timer = next_timer(&timers->direct);
    if (can_record_directly(timers) && rs_cuda.record_event(timer->events.end, timers->stream) == RS_CUDA_SUCCESS) {
        timer->launched_ns = rs_monotonic_ns();
        RS_STORE(timers->starter, 0);
        hand_over(timers, &timers->direct, timer);
    }
    drop_open_timer(timers);
    errno = saved_errno;
}

static struct rs_captured_launch *captured_launch(struct rs_comm_timers *timers, uint32_t api_group)
{
    return &timers->captured[api_group % RS_CAPTURED_LAUNCHES];
}

static bool record_in_graph(const struct rs_comm_timers *timers, void *event)
{
    return has_capture_status(timers->stream, RS_CUDA_CAPTURING) &&
           rs_cuda.record_event_with_flags(event, timers->stream, RS_CUDA_RECORD_EXTERNAL) == RS_CUDA_SUCCESS;
}

bool rs_timer_start_capture(uint32_t comm_index, uint32_t api_group, void *stream)
{
    struct rs_comm_timers *timers = rs_timers_can_time(RS_TIMED_REPLAY) ? open_timers(comm_index) : NULL;
    if (timers == NULL) {
        return false;
    }
    int saved_errno = errno;
    drop_open_timer(timers);
    struct rs_captured_launch *launch = captured_launch(timers, api_group);
    RS_STORE(launch->api_group, 0);
    /* Nothing would tell apart the replays of one group's several launches, so those have no time. */
    bool is_first = timers->captured_api_group != api_group;
    timers->captured_api_group = api_group;
    timers->has_captures = true;
    timers->stream = stream;
    bool has_started = is_first && is_in_context(timers) && make_events(&launch->events) &&
                       record_in_graph(timers, launch->events.start);
    errno = saved_errno;
    return has_started;
}

void rs_timer_stop_capture(uint32_t comm_index)
{
    struct rs_comm_timers *timers = timers_of(comm_index);
    if (timers == NULL || RS_LOAD(timers->state) != RS_TIMERS_OPEN) {
        return;
    }
    int saved_errno = errno;
    struct rs_captured_launch *launch = captured_launch(timers, timers->captured_api_group);
    if (launch->events.end != NULL && record_in_graph(timers, launch->events.end)) {
        RS_RELEASE(launch->api_group, timers->captured_api_group);
    }
    errno = saved_errno;
}

void rs_timer_replay(uint32_t comm_index, uint32_t api_group, uint32_t launch)
{
    struct rs_comm_timers *timers = timers_of(comm_index);
    if (timers == NULL || RS_LOAD(timers->state) != RS_TIMERS_OPEN || timers->replayed_launch == launch) {
        return;
    }
    struct rs_captured_launch *captured = captured_launch(timers, api_group);
    /* Counted even if a later capture has taken the entry, since this graph still records its events. */
    uint32_t replay = atomic_fetch_add(&captured->replays, 1) + 1;
    struct rs_timer *timer = next_timer(&timers->replays);
    if (timer == NULL || api_group == 0 || RS_ACQUIRE(captured->api_group) != api_group) {
        return;
    }
    timers->replayed_launch = launch;
    timer->events = captured->events;
    timer->captured = captured;
    timer->replay = replay;
    begin_timer(timer, RS_TIMED_REPLAY, launch);
    begin_report(timers, RS_TIMED_REPLAY, launch);
    hand_over(timers, &timers->replays, timer);
}

struct rs_timer_reading rs_timer_read(uint32_t comm_index, enum rs_timed_work work, uint32_t key)
{
    struct rs_comm_timers *timers = timers_of(comm_index);
    const struct rs_timer_report *report = timers != NULL ? rs_timer_report(timers, work, key) : NULL;
    if (report == NULL || RS_LOAD(report->expected) == 0 || RS_LOAD(report->is_given_up)) {
        return (struct rs_timer_reading){RS_TIMER_NONE};
    }
    uint16_t finished = RS_ACQUIRE(report->finished);
    uint16_t expected = RS_LOAD(report->expected);
    struct rs_timer_reading reading = {RS_TIMER_QUEUED, RS_LOAD(report->is_doubtful), expected > 1,
                                       RS_LOAD(report->start_ns), RS_LOAD(report->end_ns)};
    if (finished == expected) {
        reading.state = RS_TIMER_FINISHED;
    } else if (finished == RS_LOAD(report->recorded) ||
               (work == RS_TIMED_REPLAY && RS_LOAD(timers->replays.distrust) > 0)) {
        reading.state = RS_TIMER_UNSEEN;
    } else if (reading.start_ns != RS_NO_TIME) {
        reading.state = RS_TIMER_RUNNING;
    }
    return reading;
}

void rs_timers_close_comm(uint32_t comm_index)
{
    struct rs_comm_timers *timers = timers_of(comm_index);
    if (timers == NULL || RS_LOAD(timers->state) != RS_TIMERS_OPEN) {
        return;
    }
    drop_open_timer(timers);
    RS_RELEASE(timers->state, RS_TIMERS_CLOSING);
    rs_poller_await_pass(rs_monotonic_ns() + LONGEST_CLOSE_NS);
    uint8_t closing = RS_TIMERS_CLOSING;
    if (atomic_compare_exchange_strong(&timers->state, &closing, RS_TIMERS_ABANDONED)) {
        RS_RELEASE(rs_comm_timers[comm_index], NULL);
    }
}
