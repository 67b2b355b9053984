/*
 * What NCCL's threads, the poller and the collector share for each communicator. A queue has one producer, which fills
 * the timer at `recorded` and hands it over by a release store of that; the poller hands it back the same way by
 * `read`, and leaves what it found in a report.
 */
#pragma once

#include "plugin/cuda_events/timed_work.h"
#include "plugin/table/tables.h"

#include <pthread.h>

/* In flight on one communicator. All the launches of a graph are reported at once. */
#define RS_DIRECT_TIMERS 256
#define RS_REPLAY_TIMERS 4096
/* These two are indexed by the low bits of a key that counts up, so an entry lasts for this many. */
#define RS_TIMER_REPORTS 16384
#define RS_CAPTURED_LAUNCHES 32768

/* Made at their first use, and then used again. */
struct rs_event_pair {
    void *start;
    void *end;
};

/* Every replay records the same two events again, so they are one replay's only while `replays` stands still. */
struct rs_captured_launch {
    struct rs_event_pair events;
    _Atomic uint32_t api_group; /* 0 unless both events are in its graph */
    _Atomic uint32_t replays;
};

struct rs_timer {
    struct rs_event_pair events;
    const struct rs_captured_launch *captured; /* whose events they are, for a replay */
    uint32_t replay;
    uint32_t key;
    uint8_t work;          /* enum rs_timed_work */
    int64_t began_ns;      /* just before the start event was recorded */
    int64_t launched_ns;   /* just after the end event was */
    int64_t unstarted_ns;  /* it had not started by this time */
    int64_t unfinished_ns; /* nor finished by this */
};

/* A large group takes several launches, whose timers share a report. */
struct rs_timer_report {
    _Atomic uint32_t key;
    _Atomic uint16_t expected; /* these three count timers */
    _Atomic uint16_t recorded;
    _Atomic uint16_t finished; /* its release store publishes the end */
    _Atomic bool is_given_up;
    _Atomic bool is_doubtful;
    _Atomic int64_t start_ns; /* RS_NO_TIME until it has started */
    _Atomic int64_t end_ns;
};

struct rs_timer_queue {
    struct rs_timer *timers;
    uint32_t capacity;
    _Atomic uint32_t recorded;
    _Atomic uint32_t read;
    /* The poller's: the last timer to finish, whose end event the next is measured from, and when that was. */
    struct rs_timer last;
    int64_t last_end_ns;
    uint32_t overwritten_in_a_row;
    /* Above 0 while the job is thought to launch a graph again before it has run, which resets its events. */
    _Atomic uint32_t distrust;
};

/* `finalize` moves it to CLOSING, and then the poller to CLOSED or, tired of waiting, `finalize` to ABANDONED. */
enum rs_timers_state {
    RS_TIMERS_OPEN,
    RS_TIMERS_CLOSING,
    RS_TIMERS_CLOSED,
    RS_TIMERS_ABANDONED,
};

/* Only the pages that are used take memory. */
struct rs_comm_timers {
    _Atomic uint8_t state;
    void *context; /* CUDA's, which owns the events */

    /* The launching thread's. */
    _Atomic pthread_t starter; /* of the direct timer at `recorded`, while that is open; else 0 */
    void *stream;
    uint32_t key; /* of the latest that was expected */
    uint8_t work;
    uint32_t captured_api_group; /* the latest */
    bool has_captures;
    /* That of the thread that reports replays. */
    uint32_t replayed_launch;

    struct rs_timer_queue direct;
    struct rs_timer_queue replays;
    struct rs_timer direct_timers[RS_DIRECT_TIMERS];
    struct rs_timer replay_timers[RS_REPLAY_TIMERS];
    struct rs_timer_report reports[RS_TIMED_WORKS][RS_TIMER_REPORTS];
    struct rs_captured_launch captured[RS_CAPTURED_LAUNCHES];
};

/* By communicator; NULL until something on it is timed. They are reused and never freed. */
extern struct rs_comm_timers *_Atomic rs_comm_timers[RS_MAX_COMMS];

/* NULL if a later one has taken its place. */
static inline struct rs_timer_report *rs_timer_report(struct rs_comm_timers *timers, uint8_t work, uint32_t key)
{
    struct rs_timer_report *report = &timers->reports[work][key % RS_TIMER_REPORTS];
    return RS_ACQUIRE(report->key) == key ? report : NULL;
}

static inline void rs_timer_give_up(struct rs_comm_timers *timers, uint8_t work, uint32_t key)
{
    struct rs_timer_report *report = rs_timer_report(timers, work, key);
    if (report != NULL) {
        RS_STORE(report->is_given_up, true);
    }
}

static inline struct rs_timer *rs_timer_at(const struct rs_timer_queue *queue, uint32_t position)
{
    return &queue->timers[position % queue->capacity];
}
