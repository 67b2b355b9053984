/* One measurement of a link for each operation that sends over it. */
#pragma once

#include "analyse/links/link.h"
#include "model/job.h"

struct rs_link_sample {
    uint32_t link; /* a place in the list of links */
    int32_t slot;
    const struct rs_op *op;
    const char *comm;
    uint64_t
        class_key; /* equal where rates should be: the path, the operation, its algorithm and the size of its steps */
    double bytes;
    double rate;       /* of its middling step, so that a few which waited for the peer do not count */
    double usual_rate; /* 0 if no other link is comparable, or its steps are too small to tell */
};

typedef RS_VEC(struct rs_link_sample) rs_link_samples;

/* Adds the links that are new. Each link's samples come in order of time. */
rs_link_samples rs_link_samples_take(struct rs_links *links, const struct rs_job *job);
