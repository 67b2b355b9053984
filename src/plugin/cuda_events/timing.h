/*
 * Times collectives that run on the copy engines, for which NCCL reports only the enqueue. A CUDA event goes on the
 * stream before and after each, and a thread of its own polls them. On any doubt the operation is left untimed.
 */
#pragma once

#include "base/common.h"

enum rs_copy_state {
    RS_COPY_UNTIMED,
    RS_COPY_QUEUED,
    RS_COPY_RUNNING,
    RS_COPY_FINISHED,
};

/* Times are on the monotonic clock. */
struct rs_copy_progress {
    enum rs_copy_state state;
    int64_t start_ns;
    int64_t end_ns;
};

/* When recording starts. */
void rs_copy_timing_begin(void);

/* The enqueuing thread. While the slot is held: true if the operation is to be timed, and the collector to wait. */
bool rs_copy_expect(const void *op);
/* After that, around NCCL's own work on the stream. The start gives the handle for the stop, or NULL. */
void *rs_copy_start(const void *op, void *stream);
void rs_copy_stop(const void *handle);

/* The collector. */
struct rs_copy_progress rs_copy_progress_of(uint32_t slot);

/* In `finalize`, since the job may destroy its CUDA context next. Waits for a bounded time. */
void rs_copy_timing_close_comm(uint32_t comm_index);
