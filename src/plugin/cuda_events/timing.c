#include "plugin/cuda_events/driver.h"
#include "plugin/cuda_events/poller.h"
#include "plugin/cuda_events/timers.h"
#include "plugin/host/process.h"
#include "plugin/providers/function_probes.h"

#define LONGEST_CLOSE_NS (200 * RS_MS)

struct report {
    _Atomic uint64_t op;   /* the token that the rest is about */
    _Atomic uint8_t state; /* its release store publishes the times */
    _Atomic int64_t start_ns;
    _Atomic int64_t end_ns;
};

struct rs_timer_ring *_Atomic rs_timer_rings[RS_MAX_COMMS];
static struct report *reports; /* by slot; NULL if nothing can be timed */

void rs_copy_timing_begin(void)
{
    /* A forked child has its parent's rings, and cannot use its parent's CUDA. */
    static bool has_begun;
    bool is_possible = !has_begun && rs_this_process.abi >= RS_ABI_COPY_ENGINES && rs_cuda_find();
    reports = is_possible ? rs_map_table(RS_POOL_SLOTS * sizeof *reports, false) : NULL;
    has_begun = true;
}

void rs_copy_report(const void *op, struct rs_copy_progress progress)
{
    struct report *report = &reports[rs_token_slot(op)];
    if (RS_LOAD(report->op) == (uintptr_t)op) {
        RS_STORE(report->start_ns, progress.start_ns);
        RS_STORE(report->end_ns, progress.end_ns);
        RS_RELEASE(report->state, progress.state);
    }
}

struct rs_copy_progress rs_copy_progress_of(uint32_t slot)
{
    struct rs_copy_progress progress = {RS_COPY_UNTIMED};
    if (reports != NULL) {
        progress.state = RS_ACQUIRE(reports[slot].state);
        progress.start_ns = RS_LOAD(reports[slot].start_ns);
        progress.end_ns = RS_LOAD(reports[slot].end_ns);
    }
    return progress;
}

bool rs_copy_expect(const void *op)
{
    if (reports == NULL) {
        return false;
    }
    bool is_wanted = RS_LOAD(rs_op_slot(rs_token_slot(op))->call.details) & RS_DETAIL_KERNEL;
    RS_STORE(reports[rs_token_slot(op)].op, (uintptr_t)op);
    RS_STORE(reports[rs_token_slot(op)].state, is_wanted ? RS_COPY_QUEUED : RS_COPY_UNTIMED);
    return is_wanted;
}

static struct rs_timer *next_timer(struct rs_timer_ring *ring)
{
    return &ring->timers[RS_LOAD(ring->recorded) % RS_TIMERS_PER_COMM];
}

/* One whose stop never came. */
static void drop_open_timer(struct rs_timer_ring *ring)
{
    if (ring->has_open_timer) {
        rs_copy_give_up(next_timer(ring)->op);
        ring->has_open_timer = false;
    }
}

static struct rs_timer_ring *open_ring(uint32_t comm_index, void *context)
{
    struct rs_timer_ring *ring = RS_ACQUIRE(rs_timer_rings[comm_index]);
    if (ring == NULL && rs_poller_start() && (ring = rs_map_table(sizeof *ring, true)) != NULL) {
        ring->context = context;
        RS_RELEASE(rs_timer_rings[comm_index], ring);
    } else if (ring != NULL && RS_ACQUIRE(ring->state) == RS_RING_CLOSED) {
        ring->context = context;
        RS_RELEASE(ring->state, RS_RING_OPEN);
    }
    return ring != NULL && ring->context == context ? ring : NULL;
}

static bool make_event(void **event)
{
    void *made = NULL;
    if (*event == NULL && rs_cuda.create_event(&made, 0) == RS_CUDA_SUCCESS) {
        *event = made;
    }
    return *event != NULL;
}

/* An event recorded during a capture would become part of the job's graph. */
static bool record(void *event, void *stream)
{
    int status = 0;
    return rs_cuda.is_capturing(stream, &status) == RS_CUDA_SUCCESS && status == RS_CUDA_NOT_CAPTURING &&
           rs_cuda.record_event(event, stream) == RS_CUDA_SUCCESS;
}

static bool start_timer(uint32_t comm_index, const void *op, void *stream)
{
    void *context = NULL;
    if (rs_cuda.get_context(&context) != RS_CUDA_SUCCESS || context == NULL) {
        return false;
    }
    struct rs_timer_ring *ring = open_ring(comm_index, context);
    if (ring == NULL) {
        return false;
    }
    drop_open_timer(ring);
    struct rs_timer *timer = next_timer(ring);
    bool is_full = RS_LOAD(ring->recorded) - RS_ACQUIRE(ring->read) == RS_TIMERS_PER_COMM;
    if (is_full || !make_event(&timer->start_event) || !make_event(&timer->end_event)) {
        return false;
    }
    timer->op = op;
    timer->recorded_ns = rs_monotonic_ns();
    timer->unstarted_ns = timer->recorded_ns;
    timer->unfinished_ns = timer->recorded_ns;
    ring->open_stream = stream;
    ring->has_open_timer = record(timer->start_event, stream);
    return ring->has_open_timer;
}

void *rs_copy_start(const void *op, void *stream)
{
    RS_PROBE_FUNCTION();
    int saved_errno = errno;
    bool has_started = start_timer(RS_LOAD(rs_op_slot(rs_token_slot(op))->call.comm), op, stream);
    errno = saved_errno;
    if (!has_started) {
        rs_copy_give_up(op);
        return NULL;
    }
    return rs_token(RS_TOKEN_COPY, rs_token_payload(op));
}

void rs_copy_stop(const void *handle)
{
    RS_PROBE_FUNCTION();
    const struct rs_op_slot *op = rs_op_of(handle, RS_TOKEN_COPY);
    struct rs_timer_ring *ring = op != NULL ? RS_ACQUIRE(rs_timer_rings[RS_LOAD(op->call.comm)]) : NULL;
    if (ring == NULL || !ring->has_open_timer || rs_token_payload(next_timer(ring)->op) != rs_token_payload(handle)) {
        return;
    }
    int saved_errno = errno;
    if (record(next_timer(ring)->end_event, ring->open_stream)) {
        ring->has_open_timer = false;
        RS_RELEASE(ring->recorded, RS_LOAD(ring->recorded) + 1);
        rs_poller_wake();
    }
    drop_open_timer(ring);
    errno = saved_errno;
}

void rs_copy_timing_close_comm(uint32_t comm_index)
{
    struct rs_timer_ring *ring = reports != NULL ? RS_ACQUIRE(rs_timer_rings[comm_index]) : NULL;
    if (ring == NULL || RS_LOAD(ring->state) != RS_RING_OPEN) {
        return;
    }
    drop_open_timer(ring);
    RS_RELEASE(ring->state, RS_RING_CLOSING);
    rs_poller_await_pass(rs_monotonic_ns() + LONGEST_CLOSE_NS);
    uint8_t closing = RS_RING_CLOSING;
    if (atomic_compare_exchange_strong(&ring->state, &closing, RS_RING_ABANDONED)) {
        RS_RELEASE(rs_timer_rings[comm_index], NULL);
        for (uint32_t i = RS_ACQUIRE(ring->read); i != RS_LOAD(ring->recorded); i++) {
            rs_copy_give_up(ring->timers[i % RS_TIMERS_PER_COMM].op);
        }
    }
}
