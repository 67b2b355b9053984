/* Some kinds of record come every second whatever the job does, and are not read in windows, so sources bound them. */
#pragma once

#include "model/job.h"

bool rs_kind_is_sampled(const struct rs_kind *kind);
/* How many of the last of each such kind a piece keeps, among so many origins. */
size_t rs_samples_to_keep(size_t origin_count);
void rs_note_dropped_samples(struct rs_job *job);
