#include "plugin/evidence/sampler.h"

#include "base/clock.h"
#include "plugin/table/atomics.h"

#define MILLION 1000000
/* A sampler may run this far ahead of its share, so that one costly reading leaves no hole. */
#define CREDIT_NS (2 * RS_SECOND)
#define MOST_STRETCH 10

int64_t rs_sampler_next_pause(struct rs_sampler *sampler, int64_t usual_ns, enum rs_cpu_share share)
{
    int64_t cpu_ns = rs_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    /* Setting up, which comes before the first pause, is not counted. */
    sampler->owed_ns += sampler->cpu_ns != 0 ? (cpu_ns - sampler->cpu_ns) * (MILLION / share) : 0;
    sampler->cpu_ns = cpu_ns;
    int64_t pause_ns = RS_MIN(RS_MAX(sampler->owed_ns - CREDIT_NS, usual_ns), MOST_STRETCH * usual_ns);
    sampler->owed_ns = RS_MAX(sampler->owed_ns - pause_ns, 0);
    return pause_ns;
}

void rs_sampler_await_recording(const struct rs_sampler *sampler)
{
    for (;;) {
        uint32_t seen = RS_ACQUIRE(sampler->status->resumed.sent);
        if (RS_ACQUIRE(sampler->status->is_recorded)) {
            return;
        }
        rs_wakeup_wait(&sampler->status->resumed, seen, INT64_MAX);
    }
}

void rs_sampler_pause(struct rs_sampler *sampler, int64_t usual_ns, enum rs_cpu_share share)
{
    rs_sleep_ns(rs_sampler_next_pause(sampler, usual_ns, share));
    rs_sampler_await_recording(sampler);
}
