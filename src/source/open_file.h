/* What the file source knows of one file. */
#pragma once

#include "read/rsc.h"
#include "read/unread.h"
#include "source/file_options.h"
#include "source/lines.h"
#include "source/walk.h"

/* Some bytes that were read, by which a file is known again. */
struct rs_file_sample {
    int64_t offset;
    size_t length;
    uint64_t hash;
};

typedef RS_VEC(struct rs_open_file *) rs_open_files;

struct rs_open_file {
    struct rs_file listed;
    struct rs_origin *origin; /* its format is NULL unless it is one of ours */
    int64_t read_size;        /* its size when it was last dealt with */
    int64_t grew_ns;          /* on the monotonic clock */
    struct rs_file_sample sample;
    struct rs_rsc_file *rsc; /* at most one of these two; neither if it was read whole */
    struct rs_lines *lines;
    const char *failure; /* why nothing could be read from it, or NULL */
    const struct rs_unread_format *unread;
    struct rs_input *input; /* of a member of an archive, until it has been read */
    rs_open_files members;  /* of an archive, until the source has taken them */
    bool is_archive;        /* and it had members */
    bool is_selected;
    bool is_empty;
    bool is_copy;    /* of an earlier file */
    bool is_encoded; /* ours, but compressed or in UTF-16, which cannot be read as it grows */
    bool is_ignored;
};
