/* The causes of hangs and deaths: a device that reports a fault as they begin, or where the culprit is stuck. */
#include "analyse/cause/hardware.h"
#include "analyse/cause/search.h"
#include "analyse/cause/stuck.h"
#include "analyse/cause/thresholds.h"
#include "base/intern.h"
#include "model/failure.h"

#define MOST_RANKS_EXAMINED 16

static struct rs_span round_onset(const struct rs_finding *finding, int64_t after_ns)
{
    int64_t onset_ns = RS_MIN(RS_MAX(finding->onset_ns, 0), RS_MAX_TIME);
    return (struct rs_span){onset_ns - RS_NEAR_ONSET_NS, onset_ns + RS_MIN(after_ns, RS_MAX_TIME - onset_ns)};
}

static bool any_rank_says(const struct rs_job *job, const struct rs_finding *finding, enum rs_failure_topic topic)
{
    RS_VEC_FOR (rank, &finding->ranks) {
        int32_t slot = rs_job_slot(job, *rank);
        const struct rs_rank *known = slot != RS_UNKNOWN ? job->ranks.items[slot] : NULL;
        if (known != NULL && known->failures.count > 0 && rs_failure_says(known->failures.items, topic)) {
            return true;
        }
    }
    return false;
}

/* A GPU's fault may be reported long after it has stopped. A port that goes down later did not stop the job. */
static bool blame_hardware(struct rs_cause_search *search, struct rs_finding *finding)
{
    const struct rs_job *job = search->job;
    rs_rank_set ranks = {0};
    RS_VEC_FOR (rank, &job->ranks) {
        if (!finding->ranks_are_culprits || rs_rank_set_has(&finding->ranks, (*rank)->who.rank)) {
            RS_VEC_PUSH(&ranks, (*rank)->who.rank);
        }
    }
    bool is_in_transfer =
        finding->kind == RS_FINDING_STALLED_TRANSFER || any_rank_says(job, finding, RS_SAYS_COMMUNICATION);
    bool is_found =
        rs_blame_hardware(search, finding, &ranks, round_onset(finding, RS_MAX_TIME), RS_SYMPTOM_GPU_STOPPED) ||
        (is_in_transfer && rs_blame_hardware(search, finding, &ranks, round_onset(finding, RS_NEAR_ONSET_NS),
                                             RS_SYMPTOM_TRANSFER_STOPPED));
    RS_VEC_FREE(&ranks);
    return is_found;
}

/* The killed process cannot say so, but any other in its cgroup can. */
static void look_for_oom_kill(struct rs_cause_search *search, struct rs_finding *finding)
{
    const struct rs_job *job = search->job;
    int32_t slot = rs_job_slot(job, finding->ranks.items[0]);
    const struct rs_rank *dead = slot != RS_UNKNOWN ? job->ranks.items[slot] : NULL;
    if (dead == NULL || dead->who.host == NULL || dead->alive_ns < 0 || dead->exit_ns != RS_NO_TIME) {
        return;
    }
    struct rs_span death = {dead->alive_ns - RS_NEAR_DEATH_NS, RS_MIN(dead->alive_ns, RS_MAX_TIME) + RS_NEAR_DEATH_NS};
    RS_VEC_FOR (rank, &job->ranks) {
        if ((*rank)->who.host == dead->who.host && rs_saw_oom_kill(&(struct rs_view){*rank, death})) {
            finding->cause = (struct rs_cause){
                RS_CAUSE_OUT_OF_MEMORY,
                rs_intern_format("the kernel killed a process on %s for want of memory, as rank %d died",
                                 dead->who.host, dead->who.rank)};
            return;
        }
    }
}

static void keep_samples(struct rs_cause_search *search, struct rs_finding *finding, int32_t slot)
{
    struct rs_comparison comparison = rs_compare_with_peers(search, slot, (struct rs_span){0}, &finding->ranks);
    comparison.subjects.items[0] = rs_stuck_view(comparison.subjects.items->rank, finding->lost_ns);
    RS_VEC_FOR (peer, &comparison.peers) {
        *peer = rs_stuck_view(peer->rank, finding->lost_ns);
    }
    struct rs_sample_tally tally = rs_tally_samples(&comparison);
    rs_keep_samples(finding, &tally, comparison.subjects.items->rank->who.rank);
    rs_tally_free(&tally);
    rs_comparison_free(&comparison);
}

void rs_explain_stuck_ranks(struct rs_cause_search *search, struct rs_finding *finding)
{
    for (size_t i = 0; i < RS_MIN(finding->ranks.count, MOST_RANKS_EXAMINED); i++) {
        int32_t slot = rs_job_slot(search->job, finding->ranks.items[i]);
        struct rs_cause cause = slot != RS_UNKNOWN
                                    ? rs_stuck_cause(rs_stuck_view(search->job->ranks.items[slot], finding->lost_ns))
                                    : (struct rs_cause){0};
        if (cause.summary == NULL) {
            continue;
        }
        if (finding->cause.summary == NULL) {
            finding->cause = cause;
            keep_samples(search, finding, slot);
        } else if (cause.kind != finding->cause.kind) {
            rs_finding_add_reason(finding, "%s", cause.summary);
            finding->cause.kind = RS_CAUSE_UNKNOWN;
            return;
        }
    }
}

void rs_explain_stop(struct rs_cause_search *search, struct rs_finding *finding)
{
    enum rs_cause_kind known = finding->cause.kind;
    bool is_open = rs_finding_action(finding) == RS_NEXT_INVESTIGATE;
    bool is_device_error = known == RS_CAUSE_EXCEPTION && (any_rank_says(search->job, finding, RS_SAYS_DEVICE) ||
                                                           any_rank_says(search->job, finding, RS_SAYS_COMMUNICATION));
    if (((is_open || is_device_error) && finding->onset_ns != RS_NO_TIME && blame_hardware(search, finding)) ||
        !is_open || !finding->ranks_are_culprits || finding->ranks.count == 0) {
        return;
    }
    if (finding->kind == RS_FINDING_DEAD_RANK) {
        const struct rs_fact *ending = rs_finding_fact(finding, "ending");
        if (ending == NULL || strcmp(ending->text, "SIGKILL") == 0) {
            look_for_oom_kill(search, finding);
        }
    } else if (known == RS_CAUSE_UNKNOWN &&
               (finding->kind == RS_FINDING_NEVER_ENQUEUED || finding->kind == RS_FINDING_NEVER_JOINED)) {
        rs_explain_stuck_ranks(search, finding);
    }
}
