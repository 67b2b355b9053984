/* NDJSON that arrives in parts of any size, from one file or one connection. */
#pragma once

#include "source/source.h"

#define RS_LINES_READ_BYTES (256 * RS_KIB)

struct rs_lines;

/* The records go to the origin's job. */
struct rs_lines *rs_lines_new(struct rs_origin *origin);
/* A record that is not yet whole waits for its end. */
void rs_lines_take(struct rs_lines *lines, const char *bytes, size_t length);
/* Call it after the last part for now, and before the origin is updated. */
void rs_lines_settle(struct rs_lines *lines);
/* Takes NULL. */
void rs_lines_free(struct rs_lines *lines);
