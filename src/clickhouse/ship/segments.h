/* Ships the plain .rsc files under some paths, round after round, as they appear, grow and are rotated away. */
#pragma once

#include "clickhouse/ship/shipper.h"
#include "source/walk.h"

struct rs_ch_segment;

/* A zeroed one has seen no file. */
struct rs_ch_segments {
    RS_VEC(struct rs_ch_segment *) files;
};

/* Whether the file is one that rs_ch_ship_segments() takes. */
bool rs_ch_is_segment(const struct rs_file *file);
/* `listed` is all that there is now. Files of other formats are passed over. */
bool rs_ch_ship_segments(struct rs_ch_segments *segments, const rs_files *listed, struct rs_ch_shipper *shipper,
                         struct rs_error *error);
/* How many files of the last listing were copies or of other formats. */
size_t rs_ch_segments_passed_over(const struct rs_ch_segments *segments);
void rs_ch_segments_free(struct rs_ch_segments *segments);
