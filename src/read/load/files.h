/* Reads each file by itself, many at a time. */
#pragma once

#include "read/load/load.h"

struct rs_file;

/* Some consecutive blocks: when their first operation began, and how many they hold. */
struct rs_mark {
    int64_t ns;
    size_t op_count;
};

/* What one file holds of one rank. */
struct rs_piece {
    struct rs_file *file;
    struct rs_rank *rank; /* NULL once taken; without operations or gaps if the file was only scanned */
    struct rs_span span;
    size_t op_count;
    int32_t local_rank; /* these two are of a scanned file */
    RS_VEC(struct rs_mark) marks;
};

struct rs_file {
    const char *path;               /* interned; "-" is standard input */
    int64_t size;                   /* RS_UNKNOWN for a pipe */
    const struct rs_format *format; /* NULL if it is none of ours */
    const char *failure;            /* why nothing could be read from it, or NULL */
    bool is_empty;
    bool is_copy;    /* of an earlier file */
    bool is_scanned; /* a plain .rsc file, whose operations are read later, in windows */
    bool is_used;
    struct rs_job job; /* its notes, rosters and selection */
    RS_VEC(struct rs_piece) pieces;
};

typedef RS_VEC(struct rs_file) rs_files;

struct rs_reading {
    const struct rs_read_options *options;
    const struct rs_format *only; /* or NULL */
    struct rs_progress *progress; /* or NULL */
};

void rs_files_read(rs_files *files, const struct rs_reading *reading);
void rs_files_free(rs_files *files);
/* The path as messages show it. */
const char *rs_file_name(const struct rs_file *file);
