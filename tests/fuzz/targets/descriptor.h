/* Draws the arguments of NCCL's callbacks from an input. Most bytes give usual values; an empty input gives zeros. */
#pragma once

#include "plugin/abi/layout.h"

#define RS_DRAWN_KERNEL_STEP_BIT 20

/* The newest that the plugin gave out. They outlive an input, and so go stale. */
struct rs_handles {
    void *items[UINT8_MAX + 1];
    uint8_t newest;
};

struct rs_draw {
    const uint8_t *at;
    size_t left;
    const struct rs_handles *handles;
    uint64_t clock_ns;
};

struct rs_descriptor {
    _Alignas(uint64_t) char bytes[RS_LARGEST_DESCRIPTOR];
};

static inline void rs_handles_add(struct rs_handles *handles, void *handle)
{
    handles->items[++handles->newest] = handle;
}

/* `limit` is at most 256. */
size_t rs_draw_below(struct rs_draw *draw, size_t limit);
uint64_t rs_draw_number(struct rs_draw *draw);
/* Of a GPU's clock. */
uint64_t rs_draw_stamp(struct rs_draw *draw);
/* A constant, or NULL. */
const char *rs_draw_text(struct rs_draw *draw);
void *rs_draw_handle(struct rs_draw *draw);
struct rs_descriptor rs_draw_descriptor(struct rs_draw *draw, int abi);
