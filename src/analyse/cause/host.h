/* Why a rank's host is late: by the times that are measured, by its samples, and by its annotations. */
#pragma once

#include "analyse/cause/tally.h"

/* Waiting for a CPU or for memory, the loader, and garbage collection. Unknown unless one explains the loss. */
struct rs_cause rs_cause_from_measures(const struct rs_comparison *comparison, const struct rs_sample_tally *tally);
/* An unknown cause may still have a summary and a stack, where what differs does not say whose fault it is. */
struct rs_cause rs_cause_from_code(const struct rs_comparison *comparison, const struct rs_sample_tally *tally);
