/* Turns the paths that the user gave into a list of files. */
#pragma once

#include "base/error.h"
#include "model/job.h"

#include <sys/types.h>

struct rs_file {
    const char *path;    /* interned; "-" is standard input */
    int64_t size;        /* RS_UNKNOWN for a pipe */
    struct rs_key inode; /* with its device */
    int64_t modified_ns; /* to the second */
    uid_t owner;
};

typedef RS_VEC(struct rs_file) rs_files;

/*
 * Searches folders recursively and in order of name, leaving out hidden entries. A file that is reached twice is
 * listed once. Fails if a given path cannot be read or no file is found; trouble below a folder becomes a note.
 */
bool rs_find_files(char *const *paths, size_t count, rs_files *files, struct rs_job *notes, struct rs_error *error);
/* The path as messages show it. */
const char *rs_file_name(const struct rs_file *file);
