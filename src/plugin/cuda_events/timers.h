/*
 * What the enqueuing thread and the poller share: for each communicator, a ring of timers. The enqueuing thread fills
 * the one at `recorded` and hands it over by a release store of that; the poller hands it back the same way by `read`.
 */
#pragma once

#include "plugin/cuda_events/timing.h"
#include "plugin/table/tables.h"

#define RS_TIMERS_PER_COMM 256

/* Its events are made at its first use, and serve again. */
struct rs_timer {
    void *start_event;
    void *end_event;
    const void *op;        /* the token of its operation */
    int64_t recorded_ns;   /* just before the start event was */
    int64_t unstarted_ns;  /* it had not started by this time */
    int64_t unfinished_ns; /* nor finished by this */
};

/* `finalize` moves a ring to CLOSING, and then either the poller to CLOSED or, tired of waiting, itself to ABANDONED.
 */
enum rs_ring_state {
    RS_RING_OPEN,
    RS_RING_CLOSING,
    RS_RING_CLOSED,
    RS_RING_ABANDONED,
};

struct rs_timer_ring {
    _Atomic uint8_t state;
    _Atomic uint32_t recorded;
    _Atomic uint32_t read;
    void *context;       /* CUDA's, which owns the events */
    void *open_stream;   /* the enqueuing thread's: where the timer at `recorded` has begun */
    bool has_open_timer; /* the same */
    int64_t last_end_ns; /* the poller's */
    struct rs_timer timers[RS_TIMERS_PER_COMM];
};

/* By communicator; NULL until its first copy-engine collective. Rings are reused and never freed. */
extern struct rs_timer_ring *_Atomic rs_timer_rings[RS_MAX_COMMS];

/* Leaves word for the collector, unless it has already recorded the operation. */
void rs_copy_report(const void *op, struct rs_copy_progress progress);

static inline void rs_copy_give_up(const void *op)
{
    rs_copy_report(op, (struct rs_copy_progress){RS_COPY_UNTIMED});
}
