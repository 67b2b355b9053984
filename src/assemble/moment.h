/* A time as the user types it for --since and --until. */
#pragma once

#include "base/error.h"
#include "model/span.h"

enum rs_moment_base {
    RS_MOMENT_UNSET,
    RS_MOMENT_UNIX,
    RS_MOMENT_FROM_START,
    RS_MOMENT_FROM_END,
};

struct rs_moment {
    enum rs_moment_base base;
    int64_t ns;
};

/*
 * Takes "+30s" or "30s" (after the start), "-5m" (before the end), a Unix time in seconds, milliseconds,
 * microseconds or nanoseconds, or an ISO 8601 time, which is UTC unless it names a zone.
 */
bool rs_moment_parse(const char *text, struct rs_moment *moment, struct rs_error *error);
/* RS_NO_TIME if it is unset, or is an offset and the span is empty. */
int64_t rs_moment_resolve(struct rs_moment moment, struct rs_span span);
