/* The output of `diff`. */
#pragma once

#include "analyse/diff/diff.h"
#include "base/out.h"

/* `top` is the most rows that a table shows, or 0 for all. */
void rs_write_diff_text(struct rs_out *out, const struct rs_diff *diff, int64_t top, bool colour);
void rs_write_diff_json(struct rs_out *out, const struct rs_diff *diff);
