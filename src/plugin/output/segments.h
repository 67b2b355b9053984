/* The trace's files, written by the writer thread alone. Each segment reads by itself, so the oldest can be deleted. */
#pragma once

#include "format/rsc/samples.h"
#include "plugin/host/descriptor.h"
#include "plugin/output/queue.h"

#define RS_MAX_SEGMENTS 64

struct rs_segments {
    int64_t quota;
    int64_t segment_limit;
    struct rs_descriptor file; /* none between segments */
    bool needs_preamble;
    int64_t checked_ns; /* when the open one was last seen to exist */
    int32_t oldest;
    int32_t next;                   /* the open one is the one before */
    int64_t sizes[RS_MAX_SEGMENTS]; /* by number, wrapping */
    int64_t last_ns[RS_MAX_SEGMENTS];
    int64_t total;
    int64_t preamble_bytes;                      /* of the open one */
    int64_t deleted_until_ns;                    /* RS_NO_TIME until the quota, or a user, has removed something */
    struct rs_gap unwritten[RS_RSC_MAX_STREAMS]; /* what failed writes lost, for the next that succeeds to say */
    struct rs_sample_coder coder;                /* the frames that the open one has */
};

/* Touches no file. */
void rs_segments_begin(struct rs_segments *segments);
/* A queue's `write`. */
void rs_segments_write(void *context, const struct rs_chunk *chunk);
