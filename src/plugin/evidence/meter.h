/* Turns readings into `counter` records, by the rules of format/metrics.h. */
#pragma once

#include "format/kinds.h"

/* The host, a GPU or a port. All but the first two members begin as zeros. */
struct rs_meter {
    const char *part;
    uint16_t local_rank;
    struct rs_reading {
        int64_t value;
        int64_t ns; /* these two are on the monotonic clock */
        int64_t recorded_ns;
    } last[RS_METRIC_COUNT];
};

/* The reading of an amount is its running total. A negative one is unknown, and is passed over. */
void rs_meter_note(struct rs_meter *meter, enum rs_metric metric, int64_t reading);
/* Always recorded. */
void rs_meter_note_event(const struct rs_meter *meter, enum rs_metric metric, int64_t value);
