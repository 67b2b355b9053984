/*
 * The frames that earlier readings gave. Python reuses the addresses of freed code at once, so a reading can mix the
 * names of two functions while every address stays the same. It will not mix them in the same way twice.
 */
#pragma once

#include "plugin/evidence/python/describe.h"

#define RS_SEEN_SLOTS 16384

/* It begins as zeros. */
struct rs_seen_frames {
    size_t count;
    uint32_t hashes[RS_SEEN_SLOTS];
};

/*
 * Takes the `kept` outermost of `count` frames, and remembers them. Gives how many of the outermost had been seen
 * before, with the same text and under the same caller.
 */
size_t rs_seen_confirm(struct rs_seen_frames *seen, const struct rs_described_frames *described, size_t count,
                       size_t kept);
