/* A stretch of time that grows to cover what it is shown. */
#pragma once

#include "format/records.h"

struct rs_span {
    int64_t first_ns;
    int64_t last_ns;
};

#define RS_NO_SPAN ((struct rs_span){RS_NO_TIME, RS_NO_TIME})

static inline bool rs_span_is_empty(struct rs_span span)
{
    return span.first_ns == RS_NO_TIME;
}

static inline void rs_span_cover(struct rs_span *span, int64_t ns)
{
    if (ns != RS_NO_TIME) {
        span->first_ns = rs_span_is_empty(*span) ? ns : RS_MIN(span->first_ns, ns);
        span->last_ns = RS_MAX(span->last_ns, ns);
    }
}

static inline void rs_span_join(struct rs_span *span, struct rs_span other)
{
    rs_span_cover(span, other.first_ns);
    rs_span_cover(span, other.last_ns);
}

/* The time between two spans: 0 if they overlap or either is empty. */
static inline int64_t rs_span_distance(struct rs_span a, struct rs_span b)
{
    int64_t later_start = RS_MAX(a.first_ns, b.first_ns);
    int64_t earlier_end = RS_MIN(a.last_ns, b.last_ns);
    return earlier_end == RS_NO_TIME || later_start <= earlier_end ? 0 : later_start - earlier_end;
}
