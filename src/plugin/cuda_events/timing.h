/*
 * Times work by a CUDA event on its stream before and after, which a thread of its own polls. That serves the copy
 * engines, of which NCCL reports only the enqueue, and kernels whose stamps are spoilt. On any doubt there is no time.
 */
#pragma once

#include "base/common.h"
#include "plugin/cuda_events/timed_work.h"

enum rs_timer_state {
    RS_TIMER_NONE,
    RS_TIMER_UNSEEN, /* the events cannot tell how far it has got, at least for now */
    RS_TIMER_QUEUED,
    RS_TIMER_RUNNING,
    RS_TIMER_FINISHED,
};

/* Times are on the monotonic clock. */
struct rs_timer_reading {
    enum rs_timer_state state;
    bool is_doubtful; /* the span may be mostly the host's delay in launching */
    bool has_several_launches;
    int64_t start_ns;
    int64_t end_ns;
};

/* When recording starts. */
void rs_timers_begin(void);
/* Whether the driver and the settings allow it. */
bool rs_timers_can_time(enum rs_timed_work work);

/*
 * The launching thread, for a copy or a direct launch. The first makes no CUDA call, and tells the collector to wait.
 * Each is called only if the one before gave true. A timer that is never stopped gives no time.
 */
bool rs_timer_expect(uint32_t comm_index, enum rs_timed_work work, uint32_t key);
bool rs_timer_start(uint32_t comm_index, void *stream);
/* Any thread, even in a CUDA host function. It does nothing unless this thread has started a timer with the key. */
void rs_timer_stop(uint32_t comm_index, uint32_t key);

/* The capturing thread, round a launch: adds the two events to the job's graph. */
bool rs_timer_start_capture(uint32_t comm_index, uint32_t api_group, void *stream);
void rs_timer_stop_capture(uint32_t comm_index);
/* A launch that was captured in this API group is about to run. Makes no CUDA call. */
void rs_timer_replay(uint32_t comm_index, uint32_t api_group, uint32_t launch);

/* The collector. */
struct rs_timer_reading rs_timer_read(uint32_t comm_index, enum rs_timed_work work, uint32_t key);

/* In `finalize`, since the job may destroy its CUDA context next. Waits for a bounded time. */
void rs_timers_close_comm(uint32_t comm_index);
