/* The state of a .rsc file being read, for the files of this folder. */
#pragma once

#include "read/rsc.h"
#include "read/rsc/blocks.h"
#include "read/rsc/stream.h"

/* A first read for a block or two. */
#define RS_RSC_PROBE_BYTES ((size_t)RS_KIB)

struct rs_rsc_file {
    char *path;
    struct rs_job *job;
    RS_VEC(struct rs_rsc_stream) streams;
    size_t first_open; /* the streams before it are of earlier files, if several were joined */
    int32_t segment;
    bool is_segment;
    int64_t first_op_ns;

    int64_t offset;   /* of the first byte not yet dealt with */
    size_t left_over; /* bytes seen past `offset` */
    bool has_more;
    bool has_forgotten_frames;
    int64_t until_ns;     /* blocks of operations that begin after this are passed over */
    int64_t skipped_from; /* these two bound the bytes that were jumped over */
    int64_t skipped_to;
    struct rs_file_end end; /* of a skimmed file, which has one stream and so one thread */

    int64_t latest_ns;   /* that any block has shown */
    int64_t damaged_at;  /* where the damage being passed over began */
    bool damage_has_gap; /* its block's head was intact, and said what was lost */
    int damage_notes;
};

struct rs_blocks rs_rsc_blocks(struct rs_rsc_file *file, int64_t offset, size_t read_bytes);
/* Forgets what was kept. A size of 0 keeps nothing more. */
void rs_rsc_keep_end(struct rs_rsc_file *file, int64_t size);
/* Scans to a little past the selected time. */
bool rs_rsc_scan_to_limit(struct rs_rsc_file *file, struct rs_error *error);
