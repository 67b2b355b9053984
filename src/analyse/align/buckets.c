#include "analyse/align/buckets.h"

#include "base/map.h"

#define SEVERAL (-2)

struct rs_buckets rs_buckets_new(struct rs_job *job, int32_t slot)
{
    struct rs_rank *rank = job->ranks.items[slot];
    struct rs_buckets buckets = {
        .rank = rank, .all.slot = slot, .bucket_of = rs_alloc(rank->ops.count, sizeof(int32_t))};
    struct rs_map places = {0};
    RS_VEC_FOR (op, &rank->ops) {
        int32_t *bucket = &buckets.bucket_of[op - rank->ops.items];
        *bucket = RS_UNKNOWN;
        if (rs_op_is_p2p(rank, op)) {
            continue;
        }
        struct rs_item item = rs_item_of(op, NULL);
        RS_VEC_PUSH(&buckets.all.items, item)->order = item.end_ns;
        if (rs_op_wants_number(op) && rs_op_membership(rank, op)->id == NULL) {
            const char *stream = rs_op_detail(rank, op).stream;
            struct rs_key key = {op->kind * 2 + (stream != NULL),
                                 stream != NULL ? (uintptr_t)stream : (uint64_t)item.bytes};
            *bucket = (int32_t)*rs_map_put(&places, key, (int64_t)buckets.buckets.count);
            if ((size_t)*bucket == buckets.buckets.count) {
                RS_VEC_PUSH(&buckets.buckets, (struct rs_bucket){.stream = stream});
            }
            RS_VEC_PUSH(&buckets.buckets.items[*bucket].items, item);
        }
    }
    rs_map_free(&places);
    rs_list_sort(&buckets.all);
    return buckets;
}

void rs_buckets_free(struct rs_buckets *buckets)
{
    RS_VEC_FOR (bucket, &buckets->buckets) {
        RS_VEC_FREE(&bucket->items);
    }
    RS_VEC_FREE(&buckets->buckets);
    rs_list_free(&buckets->all);
    free(buckets->bucket_of);
}

int64_t rs_bucket_settle(struct rs_bucket *bucket, uint32_t comm)
{
    bucket->settled = true;
    RS_VEC_FOR (item, &bucket->items) {
        item->op->comm = comm;
    }
    return (int64_t)bucket->items.count;
}

int64_t rs_buckets_follow_streams(struct rs_buckets *buckets)
{
    struct rs_map comms = {0};
    int64_t settled = 0;
    RS_VEC_FOR (item, &buckets->all.items) {
        const char *stream = rs_op_detail(buckets->rank, item->op).stream;
        if (stream != NULL && rs_op_membership(buckets->rank, item->op)->id != NULL) {
            int64_t *comm = rs_map_put(&comms, (struct rs_key){.low = (uintptr_t)stream}, item->op->comm);
            *comm = *comm == item->op->comm ? *comm : SEVERAL;
        }
    }
    RS_VEC_FOR (bucket, &buckets->buckets) {
        const int64_t *comm = rs_map_find(&comms, (struct rs_key){.low = (uintptr_t)bucket->stream});
        if (!bucket->settled && comm != NULL && *comm != SEVERAL) {
            settled += rs_bucket_settle(bucket, (uint32_t)*comm);
        }
    }
    rs_map_free(&comms);
    return settled;
}
