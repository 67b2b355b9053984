/* When each rank last moved and was last seen, and from that how long the job had stood still. */
#pragma once

#include "analyse/hang/snapshot.h"

/* Fills in each rank's clock and times, and the snapshot's `standstill`. The unfinished operations must be listed. */
void rs_measure_standstill(struct rs_snapshot *snapshot, const struct rs_match *match);
