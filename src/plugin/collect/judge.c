#include "plugin/collect/judge.h"

#include "plugin/collect/stamps.h"
#include "plugin/copy_engine/timing.h"
#include "plugin/host/process.h"

/* Beyond this many, the oldest abandoned operations are recorded as untimed, so that lost events leak nothing. */
#define MAX_ABANDONED 64
/* A proxy operation can start a little after a short kernel has ended. */
#define LATE_PROXY_NS (100 * RS_MS)
/* How long to wait for an event that is probably not coming, and for one that may be queued behind other work. */
#define SHORT_WAIT_NS RS_SECOND
#define LONG_WAIT_NS (60 * RS_SECOND)
/* A non-blocking communicator's first few calls wait for its connections. */
#define FIRST_FEW_CALLS 8

static struct rs_outcome untimed(bool is_final)
{
    return (struct rs_outcome){RS_NO_TIME, RS_NO_TIME, RS_STATE_DONE, RS_TIMING_NONE, .is_final = is_final};
}

static struct rs_outcome unfinished(const struct rs_court *court, int64_t start_ns, uint8_t timing)
{
    uint8_t state = start_ns != RS_NO_TIME ? RS_STATE_STARTED : RS_STATE_ENQUEUED;
    return (struct rs_outcome){start_ns, RS_NO_TIME, state, timing, .is_final = court->moment->is_last};
}

static bool is_overtaken(const struct rs_court *court, const struct rs_task *task)
{
    const struct rs_milestone *proven = &court->ledger->proven;
    if (!proven->exists || !rs_launch_is_after(proven->launch, task->launch)) {
        return false;
    }
    /* A channel that lags finishes later operations with earlier ones' stamps, which proves nothing. */
    uint64_t reached = RS_MAX(RS_MAX(task->latest_start, task->last_end), court->horizon.end);
    return proven->start == 0 || !RS_LOAD(court->ledger->comm->may_lag) || proven->start >= reached;
}

/* It started and nothing of it ended, yet later operations did. Probably NCCL lost the events, but it may be stuck. */
static struct rs_outcome abandon(struct rs_court *court, struct rs_outcome outcome)
{
    if (court->abandoned_to_drop > 0) {
        court->abandoned_to_drop--;
        outcome = untimed(true);
        outcome.is_suspect = true;
        return outcome;
    }
    court->abandoned++;
    outcome.is_overtaken = true;
    return outcome;
}

/* Some operations never become tasks. They look just like calls whose tasks are late, until later calls get theirs. */
static struct rs_outcome judge_call(const struct rs_court *court, const struct rs_call *call)
{
    const struct rs_ledger *ledger = court->ledger;
    bool was_passed = ledger->latest_task_called_ns > call->enqueue_ns &&
                      (call->api_group == 0 || ledger->latest_task_api_group != call->api_group);
    if (was_passed) {
        return untimed(true);
    }
    if (rs_api_group_is_open(call->api_group)) {
        return unfinished(court, RS_NO_TIME, RS_TIMING_NONE);
    }
    bool is_among_first = ledger->latest_task_called_ns == 0 && ledger->unit_count <= FIRST_FEW_CALLS;
    bool task_may_be_late = is_among_first || RS_LOAD(ledger->comm->defers_tasks);
    return untimed(rs_has_waited(court->moment, call->enqueue_ns, task_may_be_late ? LONG_WAIT_NS : SHORT_WAIT_NS));
}

static struct rs_outcome judge_by_network(struct rs_court *court, const struct rs_task *task)
{
    struct rs_network_span span = rs_task_network(task->slot);
    if (span.count == 0) {
        int64_t wait_ns = court->ledger->rank->has_proxy_events ? LONG_WAIT_NS : SHORT_WAIT_NS;
        return untimed(is_overtaken(court, task) || rs_has_waited(court->moment, task->call->enqueue_ns, wait_ns));
    }
    if (span.open > 0) {
        struct rs_outcome outcome = unfinished(court, span.start_ns, RS_TIMING_PROXY);
        return is_overtaken(court, task) ? abandon(court, outcome) : outcome;
    }
    bool is_final = rs_has_waited(court->moment, span.end_ns, LATE_PROXY_NS);
    return (struct rs_outcome){span.start_ns, span.end_ns, RS_STATE_DONE, RS_TIMING_PROXY, .is_final = is_final};
}

static struct rs_outcome finished(struct rs_court *court, const struct rs_task *task, uint8_t timing, bool is_final)
{
    struct rs_outcome outcome = untimed(is_final);
    if (rs_stamps_span(court, task, is_final, &outcome.start_ns, &outcome.end_ns)) {
        outcome.timing = timing;
    }
    outcome.is_suspect = outcome.timing == RS_TIMING_NONE || (task->kernel_flags & RS_KERNEL_SUSPECT);
    return outcome;
}

/* Every started channel has stopped. How long to wait for more depends on what NCCL has said of their number. */
static struct rs_outcome judge_balanced(struct rs_court *court, const struct rs_task *task, uint8_t timing)
{
    const struct rs_ledger *ledger = court->ledger;
    unsigned expected = RS_LOAD(task->call->channels);
    bool has_all = expected > 0 && task->stopped >= expected;
    bool count_is_exact = rs_call_has_exact_channels(ledger->comm, task->call);
    int64_t wait_ns = has_all ? RS_BURST_NS : RS_QUIET_NS;
    if (!has_all && count_is_exact) {
        wait_ns = SHORT_WAIT_NS;
    }
    if (timing == RS_TIMING_GPU && !ledger->rank->clock.rate_is_known &&
        court->moment->now_ns - ledger->rank->clock.first_ns < SHORT_WAIT_NS) {
        wait_ns = SHORT_WAIT_NS;
    }
    bool is_final = rs_has_waited(court->moment, task->noticed_ns, wait_ns);
    /* Whether a stamp is stale shows only against the launches before it. */
    if (court->has_open_launch && court->open_launch != task->launch && RS_LOAD(ledger->comm->may_lag)) {
        is_final = court->moment->is_last;
    }
    struct rs_outcome outcome = finished(court, task, timing, is_final);
    if (!has_all && count_is_exact) {
        /* Lagging channels report before the kernel has begun; the others are still to come. */
        if (outcome.timing == RS_TIMING_NONE && !is_overtaken(court, task)) {
            return unfinished(court, RS_NO_TIME, timing);
        }
        outcome.is_suspect = true;
    }
    return outcome;
}

static struct rs_outcome judge_by_kernel(struct rs_court *court, const struct rs_task *task)
{
    uint8_t timing = court->ledger->comm->abi >= RS_ABI_GPU_STAMPS ? RS_TIMING_GPU : RS_TIMING_KERNEL_HOST;
    if (rs_task_is_balanced(task)) {
        return judge_balanced(court, task, timing);
    }
    bool overtaken = is_overtaken(court, task);
    if (task->started == 0) {
        /* Of the symmetric operations in one launch, only the first has channels. */
        bool has_no_channels = court->ledger->comm->abi >= RS_ABI_KERNEL_PHASES && RS_LOAD(task->call->channels) == 0 &&
                               !rs_process.library.is_rccl;
        return overtaken || has_no_channels ? untimed(true) : unfinished(court, RS_NO_TIME, timing);
    }
    if (overtaken && task->stopped > 0) {
        struct rs_outcome outcome = finished(court, task, timing, true);
        outcome.is_suspect = true;
        outcome.is_overtaken = true;
        return outcome;
    }
    struct rs_outcome outcome = unfinished(court, rs_stamps_start(court, task), timing);
    return overtaken ? abandon(court, outcome) : outcome;
}

/* Some transports never stop their proxy operations. */
static bool network_has_settled(const struct rs_court *court, const struct rs_task *task)
{
    struct rs_network_span span = rs_task_network(task->slot);
    int64_t last_heard_ns = RS_MAX(task->noticed_ns, span.end_ns);
    return rs_has_waited(court->moment, last_heard_ns, span.open > 0 ? SHORT_WAIT_NS : LATE_PROXY_NS);
}

static struct rs_outcome judge_task(struct rs_court *court, const struct rs_task *task)
{
    const struct rs_ledger *ledger = court->ledger;
    bool wants_kernel = task->details & RS_DETAIL_KERNEL;
    bool wants_proxy = task->details & RS_DETAIL_PROXY;
    if (task->call_flags & RS_CALL_CAPTURE) {
        return untimed(true);
    }
    if (wants_kernel && ledger->comm->abi >= RS_ABI_KERNEL_EVENTS && !ledger->is_blind) {
        struct rs_outcome outcome = judge_by_kernel(court, task);
        outcome.is_final = outcome.is_final && (!wants_proxy || network_has_settled(court, task));
        return outcome;
    }
    bool has_proxy_events = wants_proxy || (wants_kernel && ledger->comm->abi < RS_ABI_KERNEL_EVENTS);
    return has_proxy_events ? judge_by_network(court, task) : untimed(true);
}

static struct rs_outcome judge_copy(struct rs_court *court, const struct rs_task *task)
{
    struct rs_copy_progress progress = rs_copy_progress_of(task->slot);
    switch (progress.state) {
    case RS_COPY_QUEUED:
        return unfinished(court, RS_NO_TIME, RS_TIMING_CUDA_EVENT);
    case RS_COPY_RUNNING:
        return unfinished(court, progress.start_ns, RS_TIMING_CUDA_EVENT);
    case RS_COPY_FINISHED:
        court->ledger->progress_ns = RS_MAX(court->ledger->progress_ns, progress.end_ns);
        return (struct rs_outcome){progress.start_ns, progress.end_ns, RS_STATE_DONE, RS_TIMING_CUDA_EVENT,
                                   .is_final = true};
    default:
        return untimed(true);
    }
}

struct rs_court rs_court_open(struct rs_ledger *ledger, const struct rs_moment *moment)
{
    return (struct rs_court){
        .ledger = ledger,
        .moment = moment,
        .horizon = ledger->horizon,
        .abandoned_to_drop = ledger->abandoned - RS_MIN(ledger->abandoned, MAX_ABANDONED),
    };
}

struct rs_outcome rs_judge(struct rs_court *court, const struct rs_task *task)
{
    if (task->stage == RS_STAGE_CALLED) {
        return judge_call(court, task->call);
    }
    if (task->stage == RS_STAGE_COPY_ENGINE) {
        return judge_copy(court, task);
    }
    if (task->stage != RS_STAGE_TASK) {
        return untimed(true);
    }
    struct rs_outcome outcome = judge_task(court, task);
    if (outcome.state != RS_STATE_DONE && !outcome.is_overtaken && !court->has_open_launch) {
        court->has_open_launch = true;
        court->open_launch = task->launch;
    }
    return outcome;
}
