/* Which files the file source reads, and how. */
#pragma once

#include "source/source.h"

/* Longer than NFS may hide that a file has grown. */
#define RS_USUAL_IDLE_NS (65 * RS_SECOND)

struct rs_file_options {
    char *const *paths;
    size_t path_count;
    struct rs_read_options read;
    const struct rs_format *only; /* or NULL */
    bool follows;                 /* the files may appear, grow and vanish; only plain .rsc and NDJSON are read */
    bool skims;                   /* only a part of the time will be wanted */
    struct rs_progress *progress; /* or NULL */
    int64_t idle_ns;              /* a followed file that has not grown for this long frees what it can read again */
};
