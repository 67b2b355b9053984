#include "analyse/align/lanes.h"

#include "base/map.h"

#define SEVERAL (-2)

struct rs_align_lanes rs_lanes_new(struct rs_job *job, int32_t slot)
{
    struct rs_rank *rank = job->ranks.items[slot];
    struct rs_align_lanes lanes = {
        .rank = rank, .all.slot = slot, .lane_of = rs_alloc(rank->ops.count, sizeof(int32_t))};
    struct rs_map places = {0};
    RS_VEC_FOR (op, &rank->ops) {
        int32_t *lane = &lanes.lane_of[op - rank->ops.items];
        *lane = RS_UNKNOWN;
        if (rs_op_is_p2p(rank, op)) {
            continue;
        }
        struct rs_item item = rs_item_of(op, NULL);
        RS_VEC_PUSH(&lanes.all.items, item)->order = item.end_ns;
        if (rs_op_wants_number(op) && rs_op_membership(rank, op)->id == NULL) {
            const char *stream = rs_op_detail(rank, op).stream;
            struct rs_key key = {op->kind * 2 + (stream != NULL),
                                 stream != NULL ? (uintptr_t)stream : (uint64_t)item.bytes};
            *lane = (int32_t)*rs_map_put(&places, key, (int64_t)lanes.lanes.count);
            if ((size_t)*lane == lanes.lanes.count) {
                RS_VEC_PUSH(&lanes.lanes, (struct rs_align_lane){.stream = stream});
            }
            RS_VEC_PUSH(&lanes.lanes.items[*lane].items, item);
        }
    }
    rs_map_free(&places);
    rs_list_sort(&lanes.all);
    return lanes;
}

void rs_lanes_free(struct rs_align_lanes *lanes)
{
    RS_VEC_FOR (lane, &lanes->lanes) {
        RS_VEC_FREE(&lane->items);
    }
    RS_VEC_FREE(&lanes->lanes);
    rs_list_free(&lanes->all);
    free(lanes->lane_of);
}

int64_t rs_lane_settle(struct rs_align_lane *lane, uint32_t comm)
{
    lane->settled = true;
    RS_VEC_FOR (item, &lane->items) {
        item->op->comm = comm;
    }
    return (int64_t)lane->items.count;
}

int64_t rs_lanes_follow_streams(struct rs_align_lanes *lanes)
{
    struct rs_map comms = {0};
    int64_t settled = 0;
    RS_VEC_FOR (item, &lanes->all.items) {
        const char *stream = rs_op_detail(lanes->rank, item->op).stream;
        if (stream != NULL && rs_op_membership(lanes->rank, item->op)->id != NULL) {
            int64_t *comm = rs_map_put(&comms, (struct rs_key){.low = (uintptr_t)stream}, item->op->comm);
            *comm = *comm == item->op->comm ? *comm : SEVERAL;
        }
    }
    RS_VEC_FOR (lane, &lanes->lanes) {
        const int64_t *comm = rs_map_find(&comms, (struct rs_key){.low = (uintptr_t)lane->stream});
        if (!lane->settled && comm != NULL && *comm != SEVERAL) {
            settled += rs_lane_settle(lane, (uint32_t)*comm);
        }
    }
    rs_map_free(&comms);
    return settled;
}
