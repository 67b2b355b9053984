/* Ships the plain .rsc files under some paths, round after round, as they appear, grow and are rotated away. */
#pragma once

#include "clickhouse/ship/shipper.h"

struct rs_ch_segments;

struct rs_ch_segments *rs_ch_segments_open(char *const *paths, size_t count, struct rs_ch_shipper *shipper);
void rs_ch_segments_close(struct rs_ch_segments *segments);
/* One round. Files of other formats are passed over. */
bool rs_ch_ship_segments(struct rs_ch_segments *segments, struct rs_error *error);
/* Between rounds: frees the strings that were interned since it was opened, and that it no longer needs. */
void rs_ch_segments_sweep_strings(const struct rs_ch_segments *segments);

/* These two tell of the last round. */
bool rs_ch_segments_are_any(const struct rs_ch_segments *segments);
/* How many files were copies or of other formats. */
size_t rs_ch_segments_passed_over(const struct rs_ch_segments *segments);
