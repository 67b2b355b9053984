#include "plugin/collect/survey.h"

#include "plugin/providers/function_probes.h"

/* Channels are polled one by one, so events of neighbouring operations can cross by about this much. */
#define CROSSING_NS (50 * RS_MS)
/* Twice NCCL's ring of stamps, since a send and a receive can share one. */
#define REMEMBERED_TASKS 128

struct survey {
    struct rs_backlog *backlog;
    struct rs_milestone latest;
    uint32_t earlier[REMEMBERED_TASKS];
    uint32_t seen;
};

static void mark_overwritten(const struct survey *survey, uint64_t true_start)
{
    for (uint32_t i = 0; i < RS_MIN(survey->seen, REMEMBERED_TASKS); i++) {
        struct rs_task earlier = rs_task_read(survey->earlier[i]);
        rs_entries[earlier.slot].is_overwritten |= earlier.last_end > true_start;
    }
}

static void note_finish(struct survey *survey, uint32_t launch, uint64_t start, int64_t noticed_ns)
{
    survey->backlog->progress_ns = RS_MAX(survey->backlog->progress_ns, noticed_ns);
    if (!survey->latest.exists || rs_launch_is_after(launch, survey->latest.launch)) {
        survey->latest = (struct rs_milestone){true, launch, start, noticed_ns};
    }
}

static void survey_kernel(struct survey *survey, const struct rs_task *task, int64_t now_ns)
{
    struct rs_local_rank *rank = survey->backlog->rank;
    bool has_stamps = survey->backlog->comm->abi >= RS_ABI_GPU_STAMPS;
    rank->has_kernel_events = true;
    if (task->kernel_flags & RS_KERNEL_WENT_BACK) {
        /* With no start of its own to go by, any of those before it may be wrong. */
        mark_overwritten(survey, rs_task_has_start(task) ? task->first_start : 0);
    }
    survey->earlier[survey->seen++ % REMEMBERED_TASKS] = task->slot;
    if (rs_task_is_balanced(task) && rs_task_has_end(task)) {
        note_finish(survey, task->launch, task->latest_start, task->noticed_ns);
        if (has_stamps) {
            rs_gpu_clock_observe(&rank->clock, task->last_end, task->noticed_ns);
        }
    } else if (has_stamps && !rank->clock.has_samples && rs_task_has_start(task)) {
        rs_gpu_clock_observe(&rank->clock, task->first_start, now_ns);
    }
}

static void survey_network(struct survey *survey, const struct rs_task *task)
{
    struct rs_network_span span = rs_task_network(task->slot);
    survey->backlog->rank->has_proxy_events |= span.count > 0;
    bool gives_the_time = survey->backlog->comm->abi < RS_ABI_KERNEL_EVENTS || !(task->details & RS_DETAIL_KERNEL);
    if (gives_the_time && span.count > 0 && span.open == 0) {
        note_finish(survey, task->launch, 0, span.end_ns);
    }
}

static void note_begun(struct rs_backlog *backlog, uint32_t launch)
{
    if (!backlog->has_begun_launch || rs_launch_is_after(launch, backlog->begun_launch)) {
        backlog->has_begun_launch = true;
        backlog->begun_launch = launch;
    }
}

static RS_OUT_OF_LINE void survey_lagging(struct rs_backlog *backlog, const struct rs_task *task, int64_t now_ns)
{
    struct rs_network_span span = rs_task_network(task->slot);
    bool has_network_end = span.count > 0 && span.open == 0;
    backlog->progress_ns = RS_MAX(backlog->progress_ns, has_network_end ? span.end_ns : 0);
    if (has_network_end || (rs_task_has_start(task) && !rs_launch_is_unsure(backlog, task->launch))) {
        note_begun(backlog, task->launch);
    }
    bool owes_events = !rs_task_is_balanced(task) || (rs_call_has_exact_channels(backlog->comm, task->call) &&
                                                      task->stopped < RS_LOAD(task->call->channels));
    bool is_passed = backlog->proven.exists && rs_launch_is_after(backlog->proven.launch, task->launch);
    if (owes_events && !is_passed && !backlog->ignores_stamps && backlog->first_waiting_ns == 0 &&
        now_ns - task->call->enqueue_ns > RS_QUIET_NS) {
        backlog->first_waiting_ns = task->call->enqueue_ns;
    }
}

/* NCCL shows how many channels a self-send makes lag. Once so many have been caught, the others are sound. */
void rs_survey_channels(struct rs_backlog *backlog)
{
    const struct rs_plugin_comm *comm = backlog->comm;
    uint16_t lagging = RS_LOAD(comm->lagging_channels);
    int caught = 0;
    for (int i = 0; i < RS_MAX_CHANNELS; i++) {
        caught += RS_LOAD(comm->channels[i].is_distrusted);
    }
    if (caught < lagging || lagging != backlog->lagging_channels) {
        backlog->last_unsure_launch = RS_LOAD(comm->launches);
    }
    backlog->lags = true;
    backlog->lagging_channels = lagging;
    backlog->first_lagging_launch = RS_LOAD(comm->first_lagging_launch);
    backlog->first_waiting_ns = 0;
}

static void survey_task(struct survey *survey, const struct rs_task *task, int64_t now_ns)
{
    struct rs_backlog *backlog = survey->backlog;
    if (task->call_flags == 0 && task->call->enqueue_ns > backlog->latest_task_called_ns) {
        backlog->latest_task_called_ns = task->call->enqueue_ns;
        backlog->latest_task_api_group = task->call->api_group;
    }
    /* NCCL reports a task at capture only when it has been told to send no kernel events. */
    backlog->is_blind |= (task->call_flags & RS_CALL_CAPTURE) && !backlog->rank->has_kernel_events;
    if ((task->details & RS_DETAIL_KERNEL) && backlog->rank->has_kernel_events && !rs_task_is_balanced(task) &&
        !rs_call_is_self_copy(backlog->comm, task->call)) {
        backlog->latest_unfinished_ns = task->call->enqueue_ns;
    }
    if (RS_UNLIKELY(rs_launch_lags(backlog, task->launch)) && (task->details & RS_DETAIL_KERNEL) &&
        !rs_call_is_self_copy(backlog->comm, task->call)) {
        survey_lagging(backlog, task, now_ns);
    }
    if (task->started > 0) {
        survey_kernel(survey, task, now_ns);
    } else if (rs_entries[task->slot].newest_part != RS_NO_SLOT) {
        survey_network(survey, task);
    }
}

static void advance_milestones(struct rs_backlog *backlog, struct rs_milestone latest,
                               const struct rs_round_moment *moment)
{
    if (backlog->recent.exists && rs_has_waited(moment, backlog->recent.noticed_ns, CROSSING_NS)) {
        backlog->proven = backlog->recent;
        backlog->recent.exists = false;
    }
    if (!latest.exists || (backlog->proven.exists && !rs_launch_is_after(latest.launch, backlog->proven.launch))) {
        return;
    }
    if (rs_has_waited(moment, latest.noticed_ns, CROSSING_NS)) {
        backlog->proven = latest;
        backlog->recent.exists = false;
        return;
    }
    /* Under load the first stands, or it would never grow old enough. */
    backlog->recent = backlog->recent.exists ? backlog->recent : latest;
    backlog->newest = latest;
}

void rs_survey(struct rs_backlog *backlog, const struct rs_round_moment *moment)
{
    RS_PROBE_FUNCTION();
    struct survey survey;
    survey.backlog = backlog;
    survey.latest = backlog->newest;
    survey.seen = 0;
    backlog->latest_unfinished_ns = 0;
    if (RS_ACQUIRE(backlog->comm->may_lag)) {
        rs_survey_channels(backlog);
    }
    for (uint32_t unit = backlog->first_unit; unit != RS_NO_SLOT; unit = rs_entries[unit].next_unit) {
        RS_FOR_MEMBERS (member, unit) {
            struct rs_task task = rs_task_read(member);
            if (task.stage == RS_STAGE_TASK) {
                survey_task(&survey, &task, moment->now_ns);
            }
        }
    }
    advance_milestones(backlog, survey.latest, moment);
    rs_gpu_clock_fit_rate(&backlog->rank->clock);
}
