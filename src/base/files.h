/* Small file-system jobs. */
#pragma once

#include "base/out.h"

/* Like mkdir -p. */
bool rs_make_folder(const char *path, struct rs_error *error);
/* Replaces the file in one step, so that a reader sees the old content or the new. Never a device or pipe. */
bool rs_replace_file(const char *path, const void *data, size_t length, struct rs_error *error);
/* Appends the file to `content`, refusing one of more than `limit` bytes. */
bool rs_read_file(const char *path, size_t limit, struct rs_out *content, struct rs_error *error);
/* The same from a descriptor; fails with errno set. */
bool rs_read_all(int fd, size_t limit, struct rs_out *content);
