/* A still picture of one slot, and the moment at which it is resolved. */
#pragma once

#include "plugin/collect/backlog.h"
#include "plugin/host/process.h"
#include "plugin/table/calls.h"

struct rs_round_moment {
    int64_t now_ns;
    bool is_hurried; /* a table is filling, so nothing is held longer than it must be */
    bool is_last;    /* the communicator or the process is ending, so nothing more will come */
};

/* Long enough for a burst of callbacks to end. */
#define RS_BURST_NS RS_MS
/* Long enough for the rest of an operation's events to arrive, when their number is not known. */
#define RS_QUIET_NS (20 * RS_MS)
/* A proxy operation can start a little after a short kernel has ended. */
#define RS_LATE_PROXY_NS (100 * RS_MS)

static inline bool rs_has_waited(const struct rs_round_moment *moment, int64_t since_ns, int64_t wait_ns)
{
    return moment->is_last || moment->now_ns - since_ns >= (moment->is_hurried ? RS_BURST_NS : wait_ns);
}

static inline bool rs_is_past_watchdog(const struct rs_round_moment *moment, int64_t since_ns)
{
    int64_t hang_after_ns = rs_this_process.settings.hang_after_ns;
    return hang_after_ns > 0 && moment->now_ns - since_ns >= hang_after_ns;
}

struct rs_task {
    uint32_t slot;
    const struct rs_nccl_call *call;
    uint8_t stage;
    uint8_t details;
    uint8_t call_flags;
    uint8_t kernel_flags;
    uint16_t started;
    uint16_t stopped;
    uint32_t launch;
    uint64_t first_start;
    uint64_t latest_start;
    uint64_t last_end;
    int64_t noticed_ns;
};

static inline struct rs_task rs_task_read(uint32_t slot)
{
    const struct rs_op_slot *op = rs_op_slot(slot);
    struct rs_task task = {
        .slot = slot, .call = &op->call, .stage = RS_ACQUIRE(op->call.stage), .first_start = RS_NO_STAMP};
    task.details = RS_LOAD(op->call.details);
    task.call_flags = RS_LOAD(op->call.flags);
    task.launch = RS_LOAD(op->call.launch);
    if (RS_ACQUIRE(op->kernel.generation) == RS_LOAD(op->call.head.generation)) {
        task.stopped = RS_ACQUIRE(op->kernel.stopped);
        task.kernel_flags = RS_ACQUIRE(op->kernel.flags);
        task.started = RS_LOAD(op->kernel.started);
        task.first_start = RS_ACQUIRE(op->kernel.first_start);
        task.latest_start = RS_LOAD(op->kernel.latest_start);
        task.last_end = RS_LOAD(op->kernel.last_end);
        task.noticed_ns = RS_LOAD(op->kernel.noticed_ns);
    }
    return task;
}

static inline bool rs_task_has_start(const struct rs_task *task)
{
    return task->first_start != RS_NO_STAMP;
}

static inline bool rs_task_has_end(const struct rs_task *task)
{
    return task->last_end != 0;
}

/* Whether every channel that started has stopped. */
static inline bool rs_task_is_balanced(const struct rs_task *task)
{
    return task->started > 0 && task->stopped >= task->started;
}

/* What a task's proxy operations add up to. */
struct rs_network_span {
    uint32_t count;
    uint32_t open;
    int64_t start_ns;
    int64_t end_ns;    /* of those that have ended */
    uint64_t channels; /* a bit for each */
    uint64_t receiving_channels;
};

static inline struct rs_network_span rs_task_network(uint32_t slot)
{
    struct rs_network_span span = {.start_ns = INT64_MAX};
    RS_FOR_PARTS (index, slot) {
        const struct rs_part_slot *part = rs_part_slot(index);
        if (RS_LOAD(part->kind) == RS_CHILD_PROXY) {
            uint64_t end = RS_ACQUIRE(part->end);
            uint64_t channel = rs_channel_bit(RS_LOAD(part->channel));
            span.channels |= channel;
            span.receiving_channels |= RS_LOAD(part->direction) == RS_DIRECTION_RECV ? channel : 0;
            span.count++;
            span.open += end == RS_NO_STAMP;
            span.start_ns = RS_MIN(span.start_ns, (int64_t)RS_LOAD(part->start));
            span.end_ns = RS_MAX(span.end_ns, (int64_t)end);
        }
    }
    return span;
}
