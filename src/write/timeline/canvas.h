/* What a timeline is drawn on. The layout is the same for every format; a canvas only encodes it. */
#pragma once

#include "model/job.h"

#define RS_MAX_SLICE_ARGUMENTS 48

struct rs_argument {
    const char *key;
    enum rs_field_type type;
    struct rs_field_value value;
};

/* One end of an arrow. */
struct rs_arrow_end {
    uint64_t id;
    int64_t ns; /* within its slice */
};

struct rs_track_id {
    int32_t process; /* the rank, if it is known */
    int32_t track;   /* from 1, and unique in the whole timeline */
};

/* The slices of a track come in order of time, and overlap only by nesting. Times are on the common clock. */
struct rs_track_slice {
    struct rs_track_id on;
    const char *name;
    const char *category;
    int64_t start_ns;
    int64_t end_ns;
    const struct rs_argument *arguments;
    size_t argument_count;
    const struct rs_arrow_end *departures; /* all at its start */
    size_t departure_count;
    const struct rs_arrow_end *arrivals;
    size_t arrival_count;
};

/* The first member of each format's own struct. */
struct rs_canvas {
    /* No time comes before `origin_ns`. */
    void (*begin)(struct rs_canvas *canvas, int64_t origin_ns);
    void (*add_process)(struct rs_canvas *canvas, int32_t process, const char *name);
    void (*add_track)(struct rs_canvas *canvas, struct rs_track_id id, const char *name);
    void (*open_slice)(struct rs_canvas *canvas, const struct rs_track_slice *slice);
    /* Optional. Follows the slices nested in it. */
    void (*close_slice)(struct rs_canvas *canvas, const struct rs_track_slice *slice);
    /* Ends the output and frees the canvas. */
    void (*finish)(struct rs_canvas *canvas);
    int32_t last_track;
};
