/*
 * A bucket is a rank's collectives of one kind on one stream, and of one size if the stream is not known. PyTorch gives
 * each group its own stream or threads, so a bucket is taken to belong to one communicator.
 */
#pragma once

#include "analyse/align/items.h"

struct rs_bucket {
    const char *stream;
    rs_items items;
    bool settled;
};

struct rs_buckets {
    struct rs_rank *rank;
    struct rs_list all;               /* the rank's collectives, whether or not their communicator is known */
    RS_VEC(struct rs_bucket) buckets; /* of those that have neither a communicator nor a number */
    int32_t *bucket_of;               /* by place in the rank's operations; RS_UNKNOWN for one in no bucket */
};

struct rs_buckets rs_buckets_new(struct rs_job *job, int32_t slot);
void rs_buckets_free(struct rs_buckets *buckets);
/* Each gives the number of operations that it settled. */
int64_t rs_bucket_settle(struct rs_bucket *bucket, uint32_t comm);
/* A bucket takes the communicator of its stream, if all on that stream that have one agree. */
int64_t rs_buckets_follow_streams(struct rs_buckets *buckets);
