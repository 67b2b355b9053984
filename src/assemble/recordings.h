/* Tells apart the runs, restarts and profiling windows among the processes of each format. */
#pragma once

#include "assemble/processes.h"

/* One run as one format shows it. */
struct rs_recording {
    const struct rs_format *format;
    RS_VEC(struct rs_process *) processes;
    const char *job;
    int32_t attempt;
    int32_t world_size;
    struct rs_span span;
    size_t op_count;
    bool has_world; /* see rs_connected_set */
};

typedef RS_VEC(struct rs_recording) rs_recordings;

/* Fails if there are too many to tell apart. */
bool rs_recordings_find(rs_processes *processes, rs_recordings *recordings, struct rs_error *error);
void rs_recordings_free(rs_recordings *recordings);
