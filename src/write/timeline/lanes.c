#include "write/timeline/lanes.h"

/* Only the newest lanes are tried, so that thousands of unfinished operations do not take quadratic time. */
#define MAX_LANES_TRIED 256

static struct rs_track_id add_track(struct rs_timeline_lanes *lanes, const char *name, size_t lane)
{
    struct rs_track_id id = {lanes->process, ++lanes->last_track};
    char *numbered = lane > 0 ? rs_format("%s (%zu)", name, lane + 1) : NULL;
    lanes->canvas->add_track(lanes->canvas, id, numbered != NULL ? numbered : name);
    free(numbered);
    return id;
}

struct rs_track_id rs_lane_for(struct rs_timeline_lanes *lanes, const char *name, int64_t start_ns, int64_t end_ns)
{
    size_t place = *rs_map_put(&lanes->places, (struct rs_key){.low = (uintptr_t)name}, (int64_t)lanes->names.count);
    if (place == lanes->names.count) {
        RS_VEC_PUSH(&lanes->names, (rs_lane_list){0});
    }
    rs_lane_list *named = &lanes->names.items[place];
    for (size_t i = named->count - RS_MIN(named->count, MAX_LANES_TRIED); i < named->count; i++) {
        if (named->items[i].busy_until_ns <= start_ns) {
            named->items[i].busy_until_ns = end_ns;
            return (struct rs_track_id){lanes->process, named->items[i].track};
        }
    }
    struct rs_track_id id = add_track(lanes, name, named->count);
    RS_VEC_PUSH(named, (struct rs_timeline_lane){id.track, end_ns});
    return id;
}

void rs_lanes_end_rank(struct rs_timeline_lanes *lanes)
{
    RS_VEC_FOR (named, &lanes->names) {
        RS_VEC_FREE(named);
    }
    RS_VEC_FREE(&lanes->names);
    rs_map_free(&lanes->places);
}
