/* What each rank's own record says of it: when it last moved, and whether it is busy, dead or hidden by a gap. */
#pragma once

#include "analyse/hang/snapshot.h"

/* Part of rs_snapshot_build(). */
void rs_find_stop_reasons(struct rs_snapshot *snapshot, const struct rs_match *match);
