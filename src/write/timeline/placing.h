/* Where on the common clock everything is drawn. */
#pragma once

#include "analyse/clocks.h"

struct rs_placing {
    const struct rs_match *match;
    struct rs_clock *clocks;
    struct rs_span whole;   /* of all that is drawn */
    struct rs_span **spans; /* [slot][place in the rank's operations] */
};

void rs_placing_build(struct rs_placing *placing, const struct rs_match *match);
void rs_placing_free(struct rs_placing *placing);
/* A stretch of a rank's own time. One with no end lasts to the end of the timeline; one with no start is an instant. */
struct rs_span rs_place(const struct rs_placing *placing, int32_t slot, int64_t start_ns, int64_t end_ns);
