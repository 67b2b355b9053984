/* Turns the paths that the user gave into a list of files. */
#pragma once

#include "read/load/files.h"

/*
 * Searches folders recursively and in order of name, leaving out hidden entries. A file that is reached twice is
 * listed once. Fails if a given path cannot be read or no file is found; trouble below a folder becomes a note.
 */
bool rs_find_files(char *const *paths, size_t count, rs_files *files, struct rs_job *notes, struct rs_error *error);
