/* An archive is read like a folder: each member becomes a file of its own, in one pass and without the disk. */
#pragma once

#include "source/open_file.h"

typedef void rs_member_reader(struct rs_open_file *member, const struct rs_file_options *options);

/* Fills in the file's `members`. Trouble that ends the archive early fails the call, but keeps those before it. */
bool rs_archive_read(struct rs_open_file *file, struct rs_input *input, const struct rs_file_options *options,
                     rs_member_reader *update, struct rs_error *error);
