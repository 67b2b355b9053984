#include "plugin/collect/lagging.h"

#include "plugin/cuda_events/timing.h"

/* A time is trusted if it is known to within the larger of these. */
#define TOLERANCE_NS RS_MS
#define TOLERANCE_DIVISOR 10
/* How late a proxy thread that shares its core can be in noticing the end of the network work. */
#define LONGEST_NOTICING_NS (10 * RS_MS)

static struct rs_timer_reading read_timer(const struct rs_task *task)
{
    uint32_t comm = RS_LOAD(task->call->comm);
    if (task->stage == RS_STAGE_COPY_ENGINE) {
        return rs_timer_read(comm, RS_TIMED_COPY, (uint32_t)rs_slot_reference(&task->call->head, task->slot));
    }
    if (task->call_flags & RS_CALL_REPLAY) {
        return rs_timer_read(comm, RS_TIMED_REPLAY, task->launch);
    }
    return rs_timer_read(comm, RS_TIMED_LAUNCH, task->call->api_group);
}

bool rs_resolve_by_events(struct rs_completion *completion, const struct rs_task *task, struct rs_outcome *outcome)
{
    struct rs_timer_reading reading = read_timer(task);
    if (reading.state == RS_TIMER_FINISHED) {
        /* The sends and receives of several launches are one operation, and its collectives are not. */
        bool is_shared = reading.has_several_launches && !(task->call_flags & RS_CALL_P2P);
        completion->backlog->progress_ns = RS_MAX(completion->backlog->progress_ns, reading.end_ns);
        *outcome = (struct rs_outcome){reading.start_ns,
                                       reading.end_ns,
                                       RS_STATE_DONE,
                                       RS_TIMING_CUDA_EVENT,
                                       .is_suspect = reading.is_doubtful || is_shared,
                                       .is_final = true};
        return true;
    }
    bool is_being_enqueued = reading.state == RS_TIMER_UNSEEN && task->stage == RS_STAGE_COPY_ENGINE;
    if (reading.state == RS_TIMER_QUEUED || reading.state == RS_TIMER_RUNNING || is_being_enqueued) {
        rs_set_unfinished(completion, outcome, reading.start_ns, RS_TIMING_CUDA_EVENT);
        return true;
    }
    return false;
}

static bool later_launch_began(const struct rs_backlog *backlog, const struct rs_task *task)
{
    return backlog->has_begun_launch && rs_launch_is_after(backlog->begun_launch, task->launch);
}

/*
 * A host waits for its GPU now and then, so a call after a pause suggests that those before it have finished. It does
 * not while a later operation is seen to be waiting to start.
 */
static bool job_went_on(const struct rs_completion *completion, const struct rs_task *task)
{
    const struct rs_backlog *backlog = completion->backlog;
    int64_t enqueue_ns = task->call->enqueue_ns;
    if (later_launch_began(backlog, task)) {
        return true;
    }
    int64_t pause_ns = completion->moment->is_hurried ? 0 : RS_QUIET_NS;
    return enqueue_ns > backlog->first_waiting_ns &&
           RS_MAX(backlog->latest_enqueue_ns, backlog->rank->latest_finished_enqueue_ns) - enqueue_ns > pause_ns;
}

/* A stuck operation looks just like a finished one, so the latest stay in flight, marked as doubtful. */
static void hold_until_passed(const struct rs_completion *completion, const struct rs_task *task,
                              struct rs_outcome *outcome)
{
    const struct rs_round_moment *moment = completion->moment;
    bool may_have_hung = rs_is_past_watchdog(moment, task->call->enqueue_ns);
    if (!outcome->is_overtaken && !job_went_on(completion, task) && (!moment->is_last || may_have_hung)) {
        rs_set_unfinished(completion, outcome, RS_NO_TIME, RS_TIMING_NONE);
    }
    outcome->is_suspect = true;
}

/*
 * Each receive ends the work of a channel. A small send leaves the kernel before it leaves the host, so its end will
 * do only where every rank waits for every other.
 */
static bool network_shows_end(const struct rs_task *task, const struct rs_network_span *span, uint64_t lost_channels)
{
    bool waits_for_all = task->call_flags & RS_CALL_P2P ? rs_entries[task->slot].group_kind == RS_OP_ALL_TO_ALL
                                                        : rs_kind_synchronises(task->call->task_kind);
    return (lost_channels & ~(waits_for_all ? span->channels : span->receiving_channels)) == 0;
}

/* A collective's channels tend to end together, so whatever follows the sound ones' end may be the host's delay. */
static bool may_be_noticed_late(const struct rs_outcome *outcome, int64_t network_end_ns)
{
    if (outcome->start_ns == RS_NO_TIME || outcome->end_ns == RS_NO_TIME) {
        return true;
    }
    int64_t doubt_ns = RS_MIN(network_end_ns - outcome->end_ns, LONGEST_NOTICING_NS);
    return doubt_ns > RS_MAX(TOLERANCE_NS, (network_end_ns - outcome->start_ns) / TOLERANCE_DIVISOR);
}

/* A long wait for the one peer whose end was lost is what names that peer, so only a short group is doubted. */
bool rs_group_may_be_noticed_late(const struct rs_outcome *whole, int64_t stamped_end_ns)
{
    return stamped_end_ns != RS_NO_TIME && whole->start_ns != RS_NO_TIME &&
           whole->end_ns - stamped_end_ns > TOLERANCE_NS && whole->end_ns - whole->start_ns < LONGEST_NOTICING_NS;
}

static void end_by_network(const struct rs_completion *completion, const struct rs_task *task,
                           const struct rs_network_span *span, struct rs_outcome *outcome)
{
    bool is_sure = !rs_launch_is_unsure(completion->backlog, task->launch);
    int64_t start_ns = is_sure ? outcome->start_ns : RS_NO_TIME;
    if (span->open > 0) {
        rs_set_unfinished(completion, outcome, start_ns, start_ns != RS_NO_TIME ? RS_TIMING_PROXY : RS_TIMING_NONE);
        return;
    }
    uint64_t lost_channels = RS_LOAD(rs_op_slot(task->slot)->kernel.stale_channels);
    /* A send or receive has its start from the rest of its group, and an end of its own. */
    bool is_inexact = !(task->call_flags & RS_CALL_P2P) && may_be_noticed_late(outcome, span->end_ns);
    outcome->start_ns = start_ns;
    outcome->end_ns = RS_MAX(span->end_ns, is_sure ? outcome->end_ns : RS_NO_TIME);
    outcome->timing = RS_TIMING_PROXY;
    outcome->is_suspect = !is_sure || is_inexact || lost_channels == 0 || !network_shows_end(task, span, lost_channels);
    outcome->is_final = outcome->is_final && rs_has_waited(completion->moment, span->end_ns, RS_LATE_PROXY_NS);
}

void rs_review_lagging(const struct rs_completion *completion, const struct rs_task *task, struct rs_outcome *outcome)
{
    const struct rs_backlog *backlog = completion->backlog;
    bool is_unsure = rs_launch_is_unsure(backlog, task->launch);
    if (outcome->state != RS_STATE_DONE) {
        /* The GPU has work that it has not finished, but an open channel may be an earlier operation's. */
        if (is_unsure || (outcome->start_ns == RS_NO_TIME && task->started > task->stopped)) {
            bool is_overtaken = outcome->is_overtaken;
            rs_set_unfinished(completion, outcome, RS_NO_TIME, RS_TIMING_NONE);
            outcome->is_overtaken = is_overtaken;
        }
        return;
    }
    if (!is_unsure && !outcome->is_suspect) {
        return;
    }
    struct rs_network_span span = rs_task_network(task->slot);
    /* CollNet never stops its proxy operations, and a send can outlast its kernel. */
    bool is_collnet = task->call->algo == RS_ALGO_COLLNET_DIRECT || task->call->algo == RS_ALGO_COLLNET_CHAIN;
    if (span.count > 0 && (span.open == 0 || !(is_collnet || later_launch_began(backlog, task)))) {
        end_by_network(completion, task, &span, outcome);
    } else if (!is_unsure && outcome->timing != RS_TIMING_NONE && !(task->call_flags & RS_CALL_P2P)) {
        /* A collective's channels end together, so those that are left show that it has finished. */
        outcome->is_suspect = true;
    } else {
        hold_until_passed(completion, task, outcome);
    }
}
