/* One file that may be growing: .rsc, NDJSON, or something else, which is left alone. */
#pragma once

#include "read/follow/lines.h"
#include "read/rsc.h"

/* Some bytes that were read, by which a file is known again. */
struct rs_live_sample {
    int64_t offset;
    size_t length;
    uint64_t hash;
};

struct rs_live_file {
    char *path;
    struct rs_key inode; /* with its device */
    struct rs_live_sample sample;
    int64_t size;
    int64_t read_size; /* its size when it was last dealt with */
    bool is_ignored;
    bool is_encoded;         /* ours, but compressed or in UTF-16, which cannot be read as it grows */
    struct rs_rsc_file *rsc; /* at most one of these two */
    struct rs_live_lines *lines;
};

/* Goes on reading at `path`, if that holds what was read so far: the file renamed, or a longer copy of it. */
bool rs_live_file_move(struct rs_live_file *file, const char *path);
/* Finds the format of a file that has none yet. */
void rs_live_file_identify(struct rs_live_file *file, struct rs_live_window *window);
/* Tells the window whose a .rsc file is. Done for all before any is read, it lets old history be skipped. */
void rs_live_file_announce(struct rs_live_file *file, struct rs_live_window *window);
void rs_live_file_read(struct rs_live_file *file, struct rs_live_window *window);
/* Frees its reader for good. */
void rs_live_file_ignore(struct rs_live_file *file);
