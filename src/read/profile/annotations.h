/* Turns a trace's user annotations into each rank's steps and activities. */
#pragma once

#include "model/rank.h"

/* Whether an operator's name is that of an annotation. Until 2022 both had one category. */
bool rs_profile_names_an_annotation(const char *name);
/* `name` must be interned. */
void rs_profile_add_range(struct rs_rank *rank, const char *name, int64_t start_ns, int64_t end_ns);
/* After the last annotation. Orders them, and takes the steps from the optimizer's if the profiler marked none. */
void rs_profile_finish_ranges(struct rs_rank *rank);
