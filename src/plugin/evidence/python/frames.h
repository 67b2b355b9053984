/* Follows the frames of a Python thread that goes on running meanwhile. */
#pragma once

#include "plugin/evidence/python/layout.h"
#include "plugin/evidence/python/memory.h"

/* Of a deeper stack, the innermost are kept. */
#define RS_MAX_FRAMES 256

struct rs_frame {
    uint64_t address;
    uint64_t code; /* 0 in a frame that is the interpreter's own */
    uint64_t instruction;
    int32_t copy_index;
};

/* Innermost first. */
struct rs_frames {
    size_t count;
    struct rs_frame items[RS_MAX_FRAMES];
};

/* `likely` is where frames were found before. They are fetched together, and only the rest one by one. */
void rs_frames_walk(const struct rs_python *python, struct rs_memory *memory, uint64_t thread,
                    const struct rs_frames *likely, struct rs_frames *frames);
/* How many of the outermost frames are the same calls in both walks. The last of them may have moved on. */
size_t rs_frames_shared(const struct rs_frames *first, const struct rs_frames *second);
