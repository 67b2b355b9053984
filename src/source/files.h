/* The source for files and folders, finished or growing. */
#pragma once

#include "source/source.h"

struct rs_file_options {
    char *const *paths;
    size_t path_count;
    struct rs_read_options read;
    const struct rs_format *only; /* or NULL */
    bool follows;                 /* the files may appear, grow and vanish; only plain .rsc and NDJSON are read */
    bool skims;                   /* only a part of the time will be wanted */
    struct rs_progress *progress; /* or NULL */
};

/* Without `follows` it is polled once, which fails if no file gives a record. */
struct rs_record_source *rs_file_source(const struct rs_file_options *options);
