/* NDJSON that arrives in pieces of any size, from one file or one connection. */
#pragma once

#include "base/out.h"
#include "read/follow/window.h"

#define RS_LIVE_READ_BYTES (256 * RS_KIB)

struct rs_live_lines;

/* `name` is for notes. */
struct rs_live_lines *rs_live_lines_new(const char *name);
/* A record that is not yet whole waits for its end. */
void rs_live_lines_take(struct rs_live_lines *lines, const char *bytes, size_t length, struct rs_live_window *window);
void rs_live_lines_free(struct rs_live_lines *lines);
