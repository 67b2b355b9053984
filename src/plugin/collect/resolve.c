#include "plugin/collect/resolve.h"

#include "plugin/collect/lagging.h"
#include "plugin/collect/stamps.h"
#include "plugin/host/process.h"

/* Beyond this many, the oldest abandoned operations are recorded as untimed, so that lost events leak nothing. */
#define MAX_ABANDONED 64
/* How long to wait for an event that is probably not coming, and for one that may be queued behind other work. */
#define SHORT_WAIT_NS RS_SECOND
#define LONG_WAIT_NS (60 * RS_SECOND)
/* A non-blocking communicator's first few calls wait for its connections. */
#define FIRST_FEW_CALLS 8

static bool is_overtaken(const struct rs_completion *completion, const struct rs_task *task)
{
    const struct rs_milestone *proven = &completion->backlog->proven;
    if (!proven->exists || !rs_launch_is_after(proven->launch, task->launch)) {
        return false;
    }
    /* A channel that lags finishes later operations with earlier ones' stamps, which proves nothing. */
    uint64_t reached = RS_MAX(RS_MAX(task->latest_start, task->last_end), completion->horizon.end);
    return proven->start == 0 || !RS_LOAD(completion->backlog->comm->may_lag) || proven->start >= reached;
}

/* It started and nothing of it ended, yet later operations did. Probably NCCL lost the events, but it may be stuck. */
static void abandon(struct rs_completion *completion, struct rs_outcome *outcome)
{
    if (completion->abandoned_to_drop > 0) {
        completion->abandoned_to_drop--;
        rs_set_untimed(outcome, true);
        outcome->is_suspect = true;
    } else {
        completion->abandoned++;
        outcome->is_overtaken = true;
    }
}

/* Some operations never become tasks. They look just like calls whose tasks are late, until later calls get theirs. */
static void resolve_call(const struct rs_completion *completion, const struct rs_nccl_call *call,
                         struct rs_outcome *outcome)
{
    const struct rs_backlog *backlog = completion->backlog;
    bool was_passed = backlog->latest_task_called_ns > call->enqueue_ns &&
                      (call->api_group == 0 || backlog->latest_task_api_group != call->api_group);
    if (was_passed) {
        rs_set_untimed(outcome, true);
    } else if (rs_api_group_is_open(call->api_group)) {
        rs_set_unfinished(completion, outcome, RS_NO_TIME, RS_TIMING_NONE);
    } else {
        bool is_among_first = backlog->latest_task_called_ns == 0 && backlog->unit_count <= FIRST_FEW_CALLS;
        bool task_may_be_late = is_among_first || RS_LOAD(backlog->comm->defers_tasks);
        int64_t wait_ns = task_may_be_late ? LONG_WAIT_NS : SHORT_WAIT_NS;
        rs_set_untimed(outcome, rs_has_waited(completion->moment, call->enqueue_ns, wait_ns));
    }
}

static void resolve_by_network(struct rs_completion *completion, const struct rs_task *task, struct rs_outcome *outcome)
{
    struct rs_network_span span = rs_task_network(task->slot);
    if (span.count == 0) {
        int64_t wait_ns = completion->backlog->rank->has_proxy_events ? LONG_WAIT_NS : SHORT_WAIT_NS;
        rs_set_untimed(outcome, is_overtaken(completion, task) ||
                                    rs_has_waited(completion->moment, task->call->enqueue_ns, wait_ns));
    } else if (span.open > 0) {
        rs_set_unfinished(completion, outcome, span.start_ns, RS_TIMING_PROXY);
        if (is_overtaken(completion, task)) {
            abandon(completion, outcome);
        }
    } else {
        bool is_final = rs_has_waited(completion->moment, span.end_ns, RS_LATE_PROXY_NS);
        *outcome =
            (struct rs_outcome){span.start_ns, span.end_ns, RS_STATE_DONE, RS_TIMING_PROXY, .is_final = is_final};
    }
}

static void finished(struct rs_completion *completion, const struct rs_task *task, struct rs_outcome *outcome,
                     uint8_t timing, bool is_final)
{
    rs_set_untimed(outcome, is_final);
    if (rs_stamps_span(completion, task, outcome)) {
        outcome->timing = timing;
    }
    outcome->is_suspect |= outcome->timing == RS_TIMING_NONE || (task->kernel_flags & RS_KERNEL_SUSPECT);
}

/* Every started channel has stopped. How long to wait for more depends on what NCCL has said of their number. */
static void resolve_balanced(struct rs_completion *completion, const struct rs_task *task, struct rs_outcome *outcome,
                             uint8_t timing)
{
    const struct rs_backlog *backlog = completion->backlog;
    unsigned expected = RS_LOAD(task->call->channels);
    bool has_all = expected > 0 && task->stopped >= expected;
    bool lacks_some = !has_all && rs_call_has_exact_channels(backlog->comm, task->call);
    bool awaits_rate = timing == RS_TIMING_GPU && !backlog->rank->clock.rate_is_known &&
                       completion->moment->now_ns - backlog->rank->clock.first_ns < SHORT_WAIT_NS;
    int64_t wait_ns = has_all ? RS_BURST_NS : RS_QUIET_NS;
    bool is_final =
        rs_has_waited(completion->moment, task->noticed_ns, lacks_some || awaits_rate ? SHORT_WAIT_NS : wait_ns);
    /* Whether a stamp is stale shows only against the launches before it. */
    if (completion->has_open_launch && completion->open_launch != task->launch && RS_LOAD(backlog->comm->may_lag)) {
        is_final = completion->moment->is_last;
    }
    finished(completion, task, outcome, timing, is_final);
    if (lacks_some && outcome->timing == RS_TIMING_NONE && !is_overtaken(completion, task)) {
        /* Lagging channels report before the kernel has begun; the others are still to come. */
        rs_set_unfinished(completion, outcome, RS_NO_TIME, timing);
    } else if (lacks_some) {
        outcome->is_suspect = true;
    }
}

/* Of the symmetric operations in one launch, only the first has channels. */
static bool has_no_channels(const struct rs_completion *completion, const struct rs_task *task)
{
    return completion->backlog->comm->abi >= RS_ABI_KERNEL_PHASES && RS_LOAD(task->call->channels) == 0 &&
           !rs_this_process.library.is_rccl;
}

static void resolve_by_kernel(struct rs_completion *completion, const struct rs_task *task, struct rs_outcome *outcome)
{
    uint8_t timing = completion->backlog->comm->abi >= RS_ABI_GPU_STAMPS ? RS_TIMING_GPU : RS_TIMING_KERNEL_HOST;
    if (RS_LIKELY(rs_task_is_balanced(task))) {
        resolve_balanced(completion, task, outcome, timing);
        return;
    }
    bool overtaken = is_overtaken(completion, task);
    if (task->started == 0 && (overtaken || has_no_channels(completion, task))) {
        rs_set_untimed(outcome, true);
    } else if (task->started == 0) {
        rs_set_unfinished(completion, outcome, RS_NO_TIME, timing);
    } else if (overtaken && task->stopped > 0) {
        finished(completion, task, outcome, timing, true);
        outcome->is_suspect = true;
        outcome->is_overtaken = true;
    } else {
        rs_set_unfinished(completion, outcome, rs_stamps_start(completion, task), timing);
        if (overtaken) {
            abandon(completion, outcome);
        }
    }
}

/* Some transports never stop their proxy operations. */
static bool network_has_settled(const struct rs_completion *completion, const struct rs_task *task)
{
    struct rs_network_span span = rs_task_network(task->slot);
    int64_t last_heard_ns = RS_MAX(task->noticed_ns, span.end_ns);
    return rs_has_waited(completion->moment, last_heard_ns, span.open > 0 ? SHORT_WAIT_NS : RS_LATE_PROXY_NS);
}

static RS_OUT_OF_LINE void resolve_lagging(struct rs_completion *completion, const struct rs_task *task,
                                           struct rs_outcome *outcome)
{
    if (rs_resolve_by_events(completion, task, outcome)) {
        return;
    }
    if (completion->backlog->ignores_stamps) {
        rs_set_untimed(outcome, true);
    } else {
        resolve_by_kernel(completion, task, outcome);
    }
    rs_review_lagging(completion, task, outcome);
}

static void resolve_task(struct rs_completion *completion, const struct rs_task *task, struct rs_outcome *outcome)
{
    const struct rs_backlog *backlog = completion->backlog;
    bool is_capture = task->call_flags & RS_CALL_CAPTURE;
    bool wants_kernel = !is_capture && (task->details & RS_DETAIL_KERNEL);
    bool wants_proxy = !is_capture && (task->details & RS_DETAIL_PROXY);
    if (RS_LIKELY(wants_kernel && backlog->comm->abi >= RS_ABI_KERNEL_EVENTS && !backlog->is_blind)) {
        if (RS_UNLIKELY(rs_launch_lags(backlog, task->launch))) {
            resolve_lagging(completion, task, outcome);
        } else {
            resolve_by_kernel(completion, task, outcome);
        }
        outcome->is_final = outcome->is_final && (!wants_proxy || network_has_settled(completion, task));
    } else if (wants_proxy || (wants_kernel && backlog->comm->abi < RS_ABI_KERNEL_EVENTS)) {
        resolve_by_network(completion, task, outcome);
    } else {
        rs_set_untimed(outcome, true);
    }
    if (outcome->state != RS_STATE_DONE && !outcome->is_overtaken && !outcome->is_suspect &&
        !completion->has_open_launch) {
        completion->has_open_launch = true;
        completion->open_launch = task->launch;
    }
}

struct rs_completion rs_completion_begin(struct rs_backlog *backlog, const struct rs_round_moment *moment)
{
    return (struct rs_completion){
        .backlog = backlog,
        .moment = moment,
        .horizon = backlog->horizon,
        .abandoned_to_drop = backlog->abandoned - RS_MIN(backlog->abandoned, MAX_ABANDONED),
    };
}

void rs_resolve(struct rs_completion *completion, const struct rs_task *task, struct rs_outcome *outcome)
{
    if (RS_LIKELY(task->stage == RS_STAGE_TASK)) {
        resolve_task(completion, task, outcome);
    } else if (task->stage == RS_STAGE_CALLED) {
        resolve_call(completion, task->call, outcome);
    } else if (task->stage != RS_STAGE_COPY_ENGINE || !rs_resolve_by_events(completion, task, outcome)) {
        rs_set_untimed(outcome, true);
    }
}
