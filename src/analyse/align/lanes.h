/*
 * A lane is a rank's collectives of one kind on one stream, and of one size if the stream is not known. PyTorch gives
 * each group its own stream or threads, so a lane is taken to belong to one communicator.
 */
#pragma once

#include "analyse/align/items.h"

struct rs_align_lane {
    const char *stream;
    rs_items items;
    bool settled;
};

struct rs_align_lanes {
    struct rs_rank *rank;
    struct rs_list all;                 /* the rank's collectives, whether or not their communicator is known */
    RS_VEC(struct rs_align_lane) lanes; /* of those that have neither a communicator nor a number */
    int32_t *lane_of;                   /* by place in the rank's operations; RS_UNKNOWN for one in no lane */
};

struct rs_align_lanes rs_lanes_new(struct rs_job *job, int32_t slot);
void rs_lanes_free(struct rs_align_lanes *lanes);
/* Each gives the number of operations that it settled. */
int64_t rs_lane_settle(struct rs_align_lane *lane, uint32_t comm);
/* A lane takes the communicator of its stream, if all on that stream that have one agree. */
int64_t rs_lanes_follow_streams(struct rs_align_lanes *lanes);
