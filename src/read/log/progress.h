/* What a program's own lines show, whatever their wording: that it takes steps, and that it has ranks. */
#pragma once

#include "read/log/pattern.h"

/* Whether the line reports another step than `*last` stands for, which it then updates. That begins as 0. */
bool rs_log_is_new_step(struct rs_slice line, uint64_t *last);
/* The number after "rank", as in "=== rank 3 ===", "[rank3]" or "RANK=3"; or RS_UNKNOWN. */
int64_t rs_log_rank_in(struct rs_slice line);
