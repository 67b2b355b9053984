/* Which line of the user's program the samples of one doing point to. */
#pragma once

#include "analyse/cause/tally.h"

/* Each gives a stack that begins at that line, or NULL. `lost` is the lost time, in the subjects' samples. */

/* The line that differs most from the peers, however little. With no peers, the commonest. */
const char *rs_likeliest_line(const struct rs_sample_tally *tally, enum rs_doing doing);
/* A line whose samples show the lost time, by itself or with what it calls. */
const char *rs_differing_line(const struct rs_sample_tally *tally, enum rs_doing doing, double lost);
/* The same, or else the line that holds the lost time because no other can. */
const char *rs_proven_line(const struct rs_sample_tally *tally, enum rs_doing doing, double lost);

/* ", at data.py:106 in read_shard" for a stack's first frame, or "" for none. Interned. */
const char *rs_show_line(const char *stack);
