#include "plugin/evidence/source.h"

#include "base/clock.h"
#include "plugin/table/atomics.h"

#define MILLION 1000000
/* A source may run this far ahead of its share, so that one costly reading leaves no hole. */
#define CREDIT_NS (2 * RS_SECOND)
#define MOST_STRETCH 10

int64_t rs_source_next_pause(struct rs_source *source, int64_t usual_ns, enum rs_cpu_share share)
{
    int64_t cpu_ns = rs_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    /* Setting up, which comes before the first pause, is not counted. */
    source->owed_ns += source->cpu_ns != 0 ? (cpu_ns - source->cpu_ns) * (MILLION / share) : 0;
    source->cpu_ns = cpu_ns;
    int64_t pause_ns = RS_MIN(RS_MAX(source->owed_ns - CREDIT_NS, usual_ns), MOST_STRETCH * usual_ns);
    source->owed_ns = RS_MAX(source->owed_ns - pause_ns, 0);
    return pause_ns;
}

void rs_source_await_recording(const struct rs_source *source)
{
    for (;;) {
        uint32_t seen = RS_ACQUIRE(source->status->resumed.sent);
        if (RS_ACQUIRE(source->status->is_recorded)) {
            return;
        }
        rs_wakeup_wait(&source->status->resumed, seen, INT64_MAX);
    }
}

void rs_source_pause(struct rs_source *source, int64_t usual_ns, enum rs_cpu_share share)
{
    rs_sleep_ns(rs_source_next_pause(source, usual_ns, share));
    rs_source_await_recording(source);
}
