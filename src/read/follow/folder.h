/* The files under a path, as they appear, grow and are deleted. */
#pragma once

#include "read/follow/window.h"

struct rs_live_folder;

/* The path need not exist yet. NULL if it does and cannot be read. */
struct rs_live_folder *rs_live_folder_open(const char *path, struct rs_error *error);
void rs_live_folder_read(struct rs_live_folder *folder, struct rs_live_window *window);
void rs_live_folder_close(struct rs_live_folder *folder);
