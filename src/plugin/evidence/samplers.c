#include "plugin/evidence/samplers.h"

#include "base/clock.h"
#include "plugin/host/log.h"
#include "plugin/host/process.h"
#include "plugin/host/thread.h"
#include "plugin/table/atomics.h"

static void start(struct rs_samplers *samplers, struct rs_sampler *sampler, enum rs_evidence_bit bit, const char *name,
                  void *(*run)(void *))
{
    struct rs_error error;
    sampler->status = &samplers->status;
    if ((rs_this_process.settings.evidence & bit) && !rs_thread_start(name, run, sampler, &error)) {
        RS_WARN_ONCE("%s; some evidence is not sampled", error.message);
    }
}

void rs_samplers_update(struct rs_samplers *samplers, bool is_recorded, bool made_progress)
{
    struct rs_rank_status *status = &samplers->status;
    bool was_recorded = RS_LOAD(status->is_recorded);
    if (made_progress || !was_recorded) {
        RS_STORE(status->progress_ns, rs_monotonic_ns());
    }
    RS_RELEASE(status->is_recorded, is_recorded);
    if (is_recorded && !was_recorded) {
        rs_wakeup_send(&status->resumed);
    }
    if (is_recorded && !samplers->has_started) {
        samplers->has_started = true;
        start(samplers, &samplers->stacks, RS_EVIDENCE_STACKS, "rankscope-stack", rs_sample_stacks);
        start(samplers, &samplers->host, RS_EVIDENCE_HOST, "rankscope-host", rs_sample_host);
        start(samplers, &samplers->ports, RS_EVIDENCE_NET, "rankscope-net", rs_sample_ports);
    }
}

void rs_samplers_watch_gpu(struct rs_samplers *samplers, uint16_t local_rank, const struct rs_gpu *gpu)
{
    struct rs_sampler *sampler = &samplers->gpus[local_rank];
    if (RS_LOAD(samplers->status.is_recorded) && gpu->ordinal >= 0 && sampler->status == NULL) {
        sampler->gpu = *gpu;
        sampler->local_rank = local_rank;
        start(samplers, sampler, RS_EVIDENCE_GPU, "rankscope-gpu",
              gpu->is_amd ? rs_sample_amd_gpu : rs_sample_nvidia_gpu);
    }
}
