/* Gives the slices of one rank their tracks. Viewers cannot show an overlap, so a busy track gets a second lane. */
#pragma once

#include "write/timeline/canvas.h"

struct rs_timeline_lane {
    int32_t track;
    int64_t busy_until_ns;
};

typedef RS_VEC(struct rs_timeline_lane) rs_lane_list;

/* Set `canvas`, and keep `last_track` from one rank to the next. */
struct rs_timeline_lanes {
    struct rs_canvas *canvas;
    int32_t process;
    int32_t last_track;
    struct rs_map places; /* an interned name to its place in `names` */
    RS_VEC(rs_lane_list) names;
};

/* A track of that name, which is interned, that is free from `start_ns` on. */
struct rs_track_id rs_lane_for(struct rs_timeline_lanes *lanes, const char *name, int64_t start_ns, int64_t end_ns);
void rs_lanes_end_rank(struct rs_timeline_lanes *lanes);
