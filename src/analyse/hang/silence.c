#include "analyse/hang/silence.h"

#include "analyse/hang/snapshot.h"
#include "analyse/hang/thresholds.h"
#include "base/intern.h"
#include "base/units.h"

static int64_t last_activity(const struct rs_rank *rank)
{
    int64_t last_ns = RS_NO_TIME;
    if (rank->ops.count > 0 && rs_op_is_dated(RS_VEC_LAST(&rank->ops))) {
        last_ns = RS_MAX(rs_op_time(RS_VEC_LAST(&rank->ops)), RS_VEC_LAST(&rank->ops)->end_ns);
    }
    return rank->steps.count > 0 ? RS_MAX(last_ns, RS_VEC_LAST(&rank->steps)->end_ns) : last_ns;
}

/* RS_UNKNOWN where the record cannot show it. */
static int64_t idle_time(const struct rs_rank *rank)
{
    int64_t last_ns = last_activity(rank);
    if (rank->ops.count > 0 && RS_VEC_LAST(&rank->ops)->state != RS_STATE_DONE) {
        return RS_UNKNOWN;
    }
    RS_VEC_FOR (gap, &rank->gaps) {
        if (gap->to_ns == RS_NO_TIME || gap->to_ns > last_ns) {
            return RS_UNKNOWN;
        }
    }
    return last_ns == RS_NO_TIME || rank->alive_ns == RS_NO_TIME ? RS_UNKNOWN : rank->alive_ns - last_ns;
}

/* The longest time from one call to the next, after warm-up. */
static int64_t longest_pause(const struct rs_rank *rank)
{
    int64_t longest_ns = 0;
    for (size_t i = rs_warm_up_calls(rank); i + 1 < rank->ops.count; i++) {
        const struct rs_op *op = &rank->ops.items[i];
        if (rs_op_is_dated(op) && rs_op_is_dated(op + 1)) {
            longest_ns = RS_MAX(longest_ns, rs_op_time(op + 1) - rs_op_time(op));
        }
    }
    return longest_ns;
}

static bool is_silent(const struct rs_rank *rank, int64_t hang_after_ns)
{
    return rank->exit_ns == RS_NO_TIME && idle_time(rank) >= hang_after_ns;
}

static void describe(struct rs_finding *finding, const struct rs_rank *example, int64_t pause_ns,
                     const rs_rank_set *gone)
{
    finding->lost_ns = idle_time(example);
    finding->onset_ns = last_activity(example);
    finding->stuck_ranks = (int32_t)finding->ranks.count;
    finding->summary = rs_intern_format("No rank has called anything for %s, and none waits for another.",
                                        rs_show_duration(finding->lost_ns).text);
    if (gone->count > 0) {
        rs_finding_add_reason(finding, "the record of %s ends early", rs_show_rank_set(gone));
    }
    rs_finding_add_reason(finding, "the longest pause before this one was %s", rs_show_duration(pause_ns).text);
    rs_finding_add_int(finding, "longest_pause_ns", pause_ns);
    finding->advice = "Take stacks with 'py-spy dump': the job may be blocked on storage or in a set-up, or be idle.";
}

void rs_find_silence(const struct rs_job *job, int64_t hang_after_ns, rs_findings *findings, rs_rank_set *suspects)
{
    const struct rs_rank *example = NULL; /* the one that fell silent last */
    size_t silent = 0;
    size_t exited = 0;
    RS_VEC_FOR (rank, &job->ranks) {
        exited += (*rank)->exit_ns != RS_NO_TIME;
        if (is_silent(*rank, hang_after_ns)) {
            example = silent++ == 0 || idle_time(*rank) < idle_time(example) ? *rank : example;
        }
    }
    if (example == NULL || silent < exited || job->ranks.count < (size_t)job->world_size) {
        return;
    }
    struct rs_finding finding = {.kind = RS_FINDING_SILENT};
    rs_rank_set gone = {0};
    int64_t pause_ns = 0;
    bool one_is_active = false;
    RS_VEC_FOR (rank, &job->ranks) {
        pause_ns = RS_MAX(pause_ns, longest_pause(*rank));
        if (is_silent(*rank, hang_after_ns)) {
            rs_finding_add_rank(&finding, (*rank)->who.rank);
        } else if (rs_last_heartbeat(*rank) < example->alive_ns - hang_after_ns / 2) {
            rs_rank_set_add(&gone, (*rank)->who.rank);
        } else {
            one_is_active |= idle_time(*rank) != RS_UNKNOWN || (*rank)->ops.count > 0;
        }
    }
    if (!one_is_active && idle_time(example) / RS_UNUSUAL_WAIT_FACTOR > pause_ns) {
        describe(&finding, example, pause_ns, &gone);
        RS_VEC_PUSH(findings, finding);
        RS_VEC_APPEND(suspects, gone.items, gone.count);
        rs_rank_set_sort(suspects);
    } else {
        rs_finding_free(&finding);
    }
    RS_VEC_FREE(&gone);
}
