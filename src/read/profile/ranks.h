/* Numbers the ranks of profiles that do not state theirs. */
#pragma once

#include "read/reader.h"

/*
 * A reader's `finish`. Goes by "rank3" in their paths, if that gives each a number of its own. Otherwise they get the
 * free numbers, in order of host, GPU and path. A profile that stands alone keeps none.
 */
void rs_profile_number_ranks(struct rs_job *job, const struct rs_read_options *options);
