#include "plugin/evidence/meter.h"

#include "base/clock.h"
#include "plugin/facts/table.h"
#include "plugin/host/process.h"

#include <string.h>

#define REPEAT_AFTER_NS RS_MINUTE

static void record(const struct rs_meter *meter, enum rs_metric metric, int64_t start_ns, int64_t end_ns, int64_t value)
{
    struct rs_counter counter = {rs_to_unix(start_ns), rs_to_unix(end_ns), metric,
                                 meter->part != NULL ? strdup(meter->part) : NULL, value};
    struct rs_program_fact fact = {RS_FACT_EVIDENCE, &rs_kinds[RS_KIND_counter], .record.counter = counter,
                                   .local_rank = meter->local_rank};
    rs_fact_begin(&fact, RS_FACT_ENDED);
} /* NOLINT(clang-analyzer-unix.Malloc): the fact owns the copy */

void rs_meter_note(struct rs_meter *meter, enum rs_metric metric, int64_t reading)
{
    if (reading < 0) {
        return;
    }
    int64_t now_ns = rs_monotonic_ns();
    struct rs_reading *last = &meter->last[metric];
    bool is_first = last->ns == 0;
    if (is_first || reading != last->value || now_ns - last->recorded_ns >= REPEAT_AFTER_NS) {
        last->recorded_ns = now_ns;
        if (!rs_metric_is_amount(metric)) {
            record(meter, metric, now_ns, now_ns, reading);
        } else if (is_first) {
            record(meter, metric, now_ns, now_ns, 0);
        } else {
            /* A total falls when someone resets it. */
            record(meter, metric, last->ns, now_ns, RS_MAX(reading - last->value, 0));
        }
    }
    last->value = reading;
    last->ns = now_ns;
}

void rs_meter_note_event(const struct rs_meter *meter, enum rs_metric metric, int64_t value)
{
    int64_t now_ns = rs_monotonic_ns();
    record(meter, metric, now_ns, now_ns, value);
}
