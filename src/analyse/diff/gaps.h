/* The stretches of time in which some rank's record has a gap. Neither its work nor the others' waiting is known. */
#pragma once

#include "model/job.h"

struct rs_hole {
    struct rs_span span;
    int64_t earlier_ns; /* the length of all the holes before it */
};

/* In order of time, and apart. */
typedef RS_VEC(struct rs_hole) rs_holes;

rs_holes rs_holes_find(const struct rs_job *job);
bool rs_holes_cover(const rs_holes *holes, int64_t ns);
/* How much of the time between the two lies in holes. */
int64_t rs_holes_between(const rs_holes *holes, int64_t from_ns, int64_t to_ns);
