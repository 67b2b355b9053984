/* The stretches of time in which some rank's record has a gap. Neither its work nor the others' waiting is known. */
#pragma once

#include "model/job.h"

struct rs_merged_gap {
    struct rs_span span;
    int64_t earlier_ns; /* the length of all the gaps before it */
};

/* In order of time, and apart. */
typedef RS_VEC(struct rs_merged_gap) rs_merged_gaps;

rs_merged_gaps rs_merged_gaps_find(const struct rs_job *job);
bool rs_merged_gaps_cover(const rs_merged_gaps *gaps, int64_t ns);
/* How much of the time between the two lies in gaps. */
int64_t rs_merged_gaps_between(const rs_merged_gaps *gaps, int64_t from_ns, int64_t to_ns);
