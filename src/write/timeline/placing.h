/* Where on the common clock everything is drawn. */
#pragma once

#include "analyse/clocks.h"

struct rs_placed_rank {
    RS_VEC(struct rs_span) spans; /* by place in the window's operations */
    int64_t reached_ns;           /* the end of its last bare duration */
};

/* Zeroed, it has seen no window. */
struct rs_placing {
    const struct rs_match *match;
    struct rs_clock *clocks; /* these two are by slot */
    RS_VEC(struct rs_placed_rank) ranks;
    struct rs_span whole; /* of all that is drawn so far. The first window fixes its start. */
};

void rs_placing_add(struct rs_placing *placing, const struct rs_match *window);
void rs_placing_free(struct rs_placing *placing);
/* A stretch of a rank's own time. One with no end lasts to the end of the timeline; one with no start is an instant. */
struct rs_span rs_place(const struct rs_placing *placing, int32_t slot, int64_t start_ns, int64_t end_ns);

static inline struct rs_span rs_placed_span(const struct rs_placing *placing, size_t slot, size_t op)
{
    return placing->ranks.items[slot].spans.items[op];
}
