/* Reads one file of the file source. */
#pragma once

#include "source/open_file.h"

/* Deals with what is new since the last call. */
void rs_file_update(struct rs_open_file *file, const struct rs_file_options *options);
void rs_file_select(struct rs_open_file *file, struct rs_span wanted, const struct rs_file_options *options);
/* Goes on reading at `path`, if that holds what was read so far: the file renamed, or a longer copy of it. */
bool rs_file_move(struct rs_open_file *file, const char *path);
/* Frees its reader for good. */
void rs_file_ignore(struct rs_open_file *file);
