#include "plugin/cuda_events/queue.h"

#include "plugin/cuda_events/driver.h"

/* How far the GPU's account of a duration may exceed the host's. */
#define SLACK_NS RS_MS
/* A span is doubtful if the host was still launching for more than SLACK_NS of it, and more than one part in this. */
#define LAUNCH_SHARE_DIVISOR 10
/* The last few kernels of a graph can be missed by chance. More mean that the job does not wait for its graphs. */
#define OVERWRITTEN_WHEN_OUTRUN 8
#define READINGS_TO_REGAIN_TRUST 256

/* NCCL reports a replay before its kernel runs, so events that were read before this is seen are not the next one's. */
static bool was_overwritten(const struct rs_timer *timer)
{
    return timer->captured != NULL && atomic_load(&timer->captured->replays) != timer->replay;
}

static bool measure(void *from, void *to, int64_t longest_ns, int64_t *span_ns)
{
    float elapsed_ms = -1;
    int result = rs_cuda.elapsed_ms(&elapsed_ms, from, to);
    double elapsed_ns = (double)elapsed_ms * RS_MS;
    bool is_possible = result == RS_CUDA_SUCCESS && elapsed_ns >= 0 && elapsed_ns <= (double)(longest_ns + SLACK_NS);
    *span_ns = is_possible ? (int64_t)elapsed_ns : 0;
    return is_possible;
}

/*
 * Events give spans and no time of day. So a start is measured from the end before it, and kept within what the polls
 * allow. Each correction carries over to the next, so the error shrinks as the job runs.
 */
static int64_t place_start(const struct rs_timer_queue *queue, const struct rs_timer *timer, int64_t earliest_ns,
                           int64_t latest_ns)
{
    int64_t gap_ns = 0;
    bool has_gap = queue->last.events.end != NULL && !was_overwritten(&queue->last) &&
                   measure(queue->last.events.end, timer->events.start, latest_ns - queue->last.began_ns, &gap_ns) &&
                   !was_overwritten(&queue->last);
    return RS_MAX(earliest_ns, RS_MIN(queue->last_end_ns + (has_gap ? gap_ns : 0), latest_ns));
}

/* A direct timer's events are used again, so it trades its end event for the one that is no longer needed. */
static void keep_as_last(struct rs_timer_queue *queue, struct rs_timer *timer, int64_t end_ns)
{
    void *spare = queue->last.events.end;
    queue->last = *timer;
    queue->last_end_ns = end_ns;
    queue->overwritten_in_a_row = 0;
    RS_STORE(queue->distrust, RS_LOAD(queue->distrust) - (RS_LOAD(queue->distrust) > 0));
    if (timer->captured == NULL) {
        timer->events.end = spare;
    }
}

static bool report_finish(struct rs_timer_queue *queue, struct rs_timer *timer, struct rs_timer_report *report)
{
    int64_t now_ns = rs_monotonic_ns();
    int64_t duration_ns = 0;
    if (!measure(timer->events.start, timer->events.end, now_ns - timer->began_ns, &duration_ns)) {
        return false;
    }
    int64_t earliest_ns = RS_MAX(timer->unstarted_ns, timer->unfinished_ns - duration_ns);
    int64_t start_ns = place_start(queue, timer, earliest_ns, now_ns - duration_ns);
    if (was_overwritten(timer)) {
        return false;
    }
    if (timer->launched_ns - start_ns > RS_MAX(SLACK_NS, duration_ns / LAUNCH_SHARE_DIVISOR)) {
        RS_STORE(report->is_doubtful, true);
    }
    if (RS_LOAD(report->finished) == 0) {
        RS_STORE(report->start_ns, start_ns);
    }
    RS_STORE(report->end_ns, start_ns + duration_ns);
    RS_RELEASE(report->finished, RS_LOAD(report->finished) + 1);
    keep_as_last(queue, timer, start_ns + duration_ns);
    return true;
}

static void look_for_start(const struct rs_timer_queue *queue, struct rs_timer *timer, struct rs_timer_report *report,
                           int64_t now_ns)
{
    timer->unfinished_ns = now_ns;
    if (RS_LOAD(report->start_ns) != RS_NO_TIME) {
        return;
    }
    if (rs_cuda.query_event(timer->events.start) == RS_CUDA_SUCCESS) {
        RS_STORE(report->start_ns, place_start(queue, timer, timer->unstarted_ns, rs_monotonic_ns()));
    } else {
        timer->unstarted_ns = now_ns;
    }
}

/* True if the timer is finished with. */
static bool poll_timer(struct rs_comm_timers *timers, struct rs_timer_queue *queue, struct rs_timer *timer)
{
    struct rs_timer_report *report = rs_timer_report(timers, timer->work, timer->key);
    if (report == NULL) {
        return true;
    }
    if (!was_overwritten(timer)) {
        int64_t now_ns = rs_monotonic_ns();
        int result = rs_cuda.query_event(timer->events.end);
        if (result == RS_CUDA_NOT_READY) {
            look_for_start(queue, timer, report, now_ns);
            return false;
        }
        if (result == RS_CUDA_SUCCESS && report_finish(queue, timer, report)) {
            return true;
        }
    }
    if (was_overwritten(timer) && ++queue->overwritten_in_a_row >= OVERWRITTEN_WHEN_OUTRUN) {
        RS_STORE(queue->distrust, READINGS_TO_REGAIN_TRUST);
    }
    RS_STORE(report->is_given_up, true);
    return true;
}

int64_t rs_timer_queue_poll(struct rs_comm_timers *timers, struct rs_timer_queue *queue)
{
    for (uint32_t read = RS_LOAD(queue->read); read != RS_ACQUIRE(queue->recorded); read++) {
        struct rs_timer *timer = rs_timer_at(queue, read);
        if (RS_LOAD(timers->state) == RS_TIMERS_ABANDONED || !poll_timer(timers, queue, timer)) {
            return RS_MAX(rs_monotonic_ns() - RS_MAX(timer->began_ns, queue->last_end_ns), 0);
        }
        RS_RELEASE(queue->read, read + 1);
    }
    return -1;
}

void rs_timer_queue_clear(struct rs_comm_timers *timers, struct rs_timer_queue *queue, bool is_stalled)
{
    uint32_t recorded = RS_ACQUIRE(queue->recorded);
    for (uint32_t read = RS_LOAD(queue->read); !is_stalled && read != recorded; read++) {
        rs_timer_give_up(timers, rs_timer_at(queue, read)->work, rs_timer_at(queue, read)->key);
    }
    RS_RELEASE(queue->read, recorded);
}
