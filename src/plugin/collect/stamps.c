#include "plugin/collect/stamps.h"

#include "plugin/abi/nccl.h"

/*
 * How long before its enqueue a kernel may seem to start. It is reported just after its launch, but the thread can
 * be descheduled in between. Without a known cause of stale stamps, only the absurd is rejected.
 */
#define EARLIEST_WHEN_LAGGING (50 * RS_MS)
#define EARLIEST_OTHERWISE RS_SECOND

int64_t rs_stamp_to_host(const struct rs_backlog *backlog, uint64_t stamp)
{
    if (backlog->comm->abi >= RS_ABI_GPU_STAMPS) {
        return rs_gpu_clock_to_host(&backlog->rank->clock, stamp);
    }
    /* These are the host's own, unless a handle came back through a later version's calls with any number. */
    return (int64_t)RS_MIN(stamp, (uint64_t)RS_MAX_TIME / 2);
}

/* The end of the launches before this task's; 0 if that is not known. */
static uint64_t floor_of(const struct rs_horizon *horizon, uint32_t launch)
{
    if (rs_launch_is_after(launch, horizon->launch)) {
        return RS_MAX(horizon->end, horizon->earlier_end);
    }
    return launch == horizon->launch ? horizon->earlier_end : 0;
}

/* The latest that a stamp can have been taken, going only by what came before it on its communicator. */
static int64_t latest_time_of(const struct rs_completion *completion, const struct rs_task *task, uint64_t stamp)
{
    const struct rs_horizon *horizon = &completion->horizon;
    int64_t drift_ns = RS_MAX(task->call->enqueue_ns - horizon->anchor_ns, 0) / RS_DRIFT_DIVISOR;
    return horizon->anchor_ns + drift_ns +
           rs_gpu_clock_span(&completion->backlog->rank->clock, (int64_t)(stamp - horizon->anchor));
}

static void anchor_at(struct rs_horizon *horizon, const struct rs_task *task)
{
    horizon->anchor = task->last_end;
    horizon->anchor_ns = task->noticed_ns;
}

static void raise_horizon(struct rs_completion *completion, const struct rs_task *task)
{
    struct rs_horizon *horizon = &completion->horizon;
    if (rs_launch_is_after(task->launch, horizon->launch)) {
        horizon->earlier_end = floor_of(horizon, task->launch);
        horizon->launch = task->launch;
        horizon->end = task->last_end;
    } else if (task->launch == horizon->launch) {
        horizon->end = RS_MAX(horizon->end, task->last_end);
    }
    bool can_anchor = completion->backlog->rank->clock.rate_is_known && rs_task_is_balanced(task);
    if (can_anchor &&
        (horizon->anchor_ns == 0 || task->noticed_ns < latest_time_of(completion, task, task->last_end))) {
        anchor_at(horizon, task);
    }
}

static void distrust_first_channel(const struct rs_backlog *backlog, const struct rs_task *task)
{
    uint8_t channel = RS_LOAD(rs_op_slot(task->slot)->kernel.first_channel);
    RS_STORE(backlog->comm->channels[channel].is_distrusted, true);
}

/* Healthy channels start within moments of each other, so the latest start stands in for a stale earliest one. */
static uint64_t start_after_floor(const struct rs_completion *completion, const struct rs_task *task)
{
    uint64_t floor = floor_of(&completion->horizon, task->launch);
    if (task->first_start >= floor) {
        return task->first_start;
    }
    uint64_t middle = task->latest_start / 2 + task->last_end / 2;
    if (task->latest_start < floor && (!rs_task_has_end(task) || middle >= floor)) {
        /* Too close to call, or too soon to. */
        return task->first_start;
    }
    /* Without stamps these are the times at which the host noticed, and those can cross. */
    if (completion->backlog->comm->abi >= RS_ABI_GPU_STAMPS) {
        distrust_first_channel(completion->backlog, task);
    }
    return task->latest_start >= floor ? task->latest_start : RS_NO_STAMP;
}

static uint64_t trusted_start(const struct rs_completion *completion, const struct rs_task *task)
{
    const struct rs_backlog *backlog = completion->backlog;
    if (!rs_task_has_start(task) || rs_entries[task->slot].is_overwritten ||
        (backlog->comm->abi >= RS_ABI_GPU_STAMPS && !backlog->rank->clock.has_samples)) {
        return RS_NO_STAMP;
    }
    bool may_lag = RS_LOAD(backlog->comm->may_lag);
    uint64_t start = may_lag ? start_after_floor(completion, task) : task->first_start;
    if (start == RS_NO_STAMP || completion->horizon.anchor_ns == 0) {
        return start;
    }
    int64_t earliest_ns = task->call->enqueue_ns - (may_lag ? EARLIEST_WHEN_LAGGING : EARLIEST_OTHERWISE);
    if (RS_LIKELY(latest_time_of(completion, task, start) >= earliest_ns)) {
        return start;
    }
    return latest_time_of(completion, task, task->latest_start) >= earliest_ns ? task->latest_start : RS_NO_STAMP;
}

int64_t rs_stamps_start(struct rs_completion *completion, const struct rs_task *task)
{
    uint64_t start = trusted_start(completion, task);
    if (start != RS_NO_STAMP) {
        return rs_stamp_to_host(completion->backlog, start);
    }
    /* A channel that is open and does not lag is running, whenever it began. */
    bool is_running = rs_task_has_start(task) && !rs_launch_is_unsure(completion->backlog, task->launch);
    return is_running ? task->call->enqueue_ns : RS_NO_TIME;
}

/* Two rejections running, with no cause for stale stamps, mean that it is the offset that is wrong. */
static bool clock_was_wrong(struct rs_completion *completion, const struct rs_task *task)
{
    struct rs_gpu_clock *clock = &completion->backlog->rank->clock;
    if (RS_LOAD(completion->backlog->comm->may_lag) || rs_entries[task->slot].is_overwritten ||
        !rs_task_is_balanced(task)) {
        return false;
    }
    if (!clock->last_was_too_early) {
        clock->last_was_too_early = true;
        return false;
    }
    rs_gpu_clock_restart(clock, task->last_end, task->noticed_ns);
    anchor_at(&completion->horizon, task);
    return true;
}

bool rs_stamps_span(struct rs_completion *completion, const struct rs_task *task, struct rs_outcome *outcome)
{
    if (!rs_task_has_end(task)) {
        return false;
    }
    uint64_t start = trusted_start(completion, task);
    if (RS_UNLIKELY(start == RS_NO_STAMP) && outcome->is_final && clock_was_wrong(completion, task)) {
        start = task->first_start;
    }
    if (start == RS_NO_STAMP || task->last_end < start) {
        return false;
    }
    completion->backlog->rank->clock.last_was_too_early = false;
    raise_horizon(completion, task);
    outcome->start_ns = rs_stamp_to_host(completion->backlog, start);
    outcome->end_ns = RS_MAX(outcome->start_ns, rs_stamp_to_host(completion->backlog, task->last_end));
    /* The channel whose start was passed over has lost its end too. */
    outcome->is_suspect = start != task->first_start;
    return true;
}
