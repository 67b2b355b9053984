/* The moments of a job that show a diagnosis best. */
#pragma once

#include "analyse/diagnose.h"

/* Symbol and name. */
#define RS_HIGHLIGHT_KINDS(X) \
    X(STALL, "stall")         \
    X(WORST, "worst")         \
    X(MIDDLE, "middle")       \
    X(ONSET, "onset")

#define RS_DECLARE_HIGHLIGHT_KIND(symbol, name) RS_HIGHLIGHT_##symbol,
enum rs_highlight_kind {
    RS_HIGHLIGHT_KINDS(RS_DECLARE_HIGHLIGHT_KIND)
};

struct rs_highlight {
    const struct rs_finding *finding; /* NULL for a job that has none */
    enum rs_highlight_kind kind;
    int64_t at_ns; /* on the common clock; RS_NO_TIME if the job has no times */
};

typedef RS_VEC(struct rs_highlight) rs_highlights;

/* One for each finding, in their order, and then their onsets; never none. `span` is that of the job's operations. */
rs_highlights rs_highlights_choose(const struct rs_diagnosis *diagnosis, struct rs_span span);
const char *rs_highlight_kind_name(enum rs_highlight_kind kind);

/* The time within `reach_ns` of a moment, kept within the limits of time. Empty for RS_NO_TIME. */
struct rs_span rs_span_round(int64_t at_ns, double reach_ns);
