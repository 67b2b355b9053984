#include "analyse/cause/explain.h"

#include "analyse/cause/search.h"

/* For a slow job, and for one that has stopped if that differs. */
static const struct {
    const char *slow;
    const char *stopped;
} advice[] = {
    [RS_CAUSE_UNKNOWN] = {"Start from that stack; 'rankscope stacks' shows where the other ranks are."},
    [RS_CAUSE_DATA_LOADING] = {"See what that rank reads or decodes that its peers do not; more workers may hide it.",
                               "See which sample or file the loader is stuck on, and give it a timeout."},
    [RS_CAUSE_CHECKPOINT] =
        {"Save in the background, or let every rank save its own shard.",
         "See whether the checkpoint's storage answers, and whether every rank must join the save."},
    [RS_CAUSE_GARBAGE_COLLECTION] =
        {"Call gc.freeze() after set-up, or gc.disable() and collect on all ranks at once."},
    [RS_CAUSE_LOCK] = {"See which thread it waits for; 'rankscope stacks --all-threads' shows them."},
    [RS_CAUSE_IO] = {"See what that line reads or writes, and whether that storage or service answers."},
    [RS_CAUSE_USER_CODE] = {"Make that code faster, share it among the ranks, or move it off the training loop.",
                            "See why that code does not return on this rank."},
    [RS_CAUSE_CPU_STARVED] = {"Look for other processes on its cores, and check its CPU binding and its quota."},
    [RS_CAUSE_MEMORY_PRESSURE] = {"See what fills that host's memory, and check the job's memory limit."},
    [RS_CAUSE_OUT_OF_MEMORY] = {"Use fewer loader workers or less host memory, or ask for a higher limit."},
    [RS_CAUSE_GPU_THROTTLED] = {"Have that GPU's cooling and power checked."},
    [RS_CAUSE_GPU_ERROR] = {"Restart the job without that host, and have its GPU checked."},
    [RS_CAUSE_NETWORK_ERROR] = {"Restart the job without that host, and have the port and its cable checked."},
    [RS_CAUSE_HOST_DOWN] = {NULL},
};

static void advise(struct rs_finding *finding)
{
    const struct rs_cause *cause = &finding->cause;
    if (cause->kind == RS_CAUSE_UNKNOWN && cause->stack == NULL) {
        return;
    }
    bool has_stopped = rs_finding_verdict(finding->kind) != RS_VERDICT_SLOW && advice[cause->kind].stopped != NULL;
    const char *fitting = has_stopped ? advice[cause->kind].stopped : advice[cause->kind].slow;
    finding->advice = fitting != NULL ? fitting : finding->advice;
}

static bool has_evidence(const struct rs_job *job)
{
    RS_VEC_FOR (rank, &job->ranks) {
        if ((*rank)->samples.count + (*rank)->counters.count + (*rank)->activities.count + (*rank)->compute.count > 0) {
            return true;
        }
    }
    return false;
}

void rs_explain_findings(const struct rs_match *recent, const struct rs_slow_result *pace,
                         const struct rs_gpu_time *gpu, rs_findings *findings)
{
    if (!has_evidence(recent->job)) {
        return;
    }
    struct rs_cause_search search = {recent, recent->job, pace, gpu};
    RS_VEC_FOR (finding, findings) {
        const char *known = finding->cause.summary;
        if (finding->kind == RS_FINDING_SILENT) {
            rs_explain_silence(&search, finding);
        } else if (rs_finding_verdict(finding->kind) == RS_VERDICT_SLOW) {
            rs_explain_slow(&search, finding);
        } else {
            rs_explain_stop(&search, finding);
        }
        if (finding->cause.summary != known) {
            advise(finding);
        }
    }
    free(search.clocks);
    free(search.gpus);
}
