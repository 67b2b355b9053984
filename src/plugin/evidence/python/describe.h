/* Turns frames into text. Nothing is remembered between calls, since Python reuses the addresses of freed code. */
#pragma once

#include "base/out.h"
#include "plugin/evidence/python/frames.h"

struct rs_described_frames {
    struct rs_out text;           /* a line for each frame that is shown, innermost first, each with its newline */
    size_t starts[RS_MAX_FRAMES]; /* where each frame's line begins, or would */
    size_t sound_count;           /* this many of the outermost frames had code, names and a line */
};

void rs_frames_describe(const struct rs_python *python, struct rs_memory *memory, const struct rs_frames *frames,
                        struct rs_described_frames *described);
