/* Finds the end of an object or array, 64 bytes at a time. */
#pragma once

#include "base/common.h"

/*
 * The length of the container at `text`, which a NUL and padding must follow somewhere. Gives 0, and a place in
 * `doubt_at`, on meeting what it leaves to the exact scanner: an escape, a word, tokens out of order, or that NUL.
 */
typedef size_t rs_json_skimmer(const char *text, int max_depth, size_t *doubt_at);

rs_json_skimmer rs_json_skim_portable;
/* The fastest that this processor can run. */
rs_json_skimmer *rs_json_best_skimmer(void);
