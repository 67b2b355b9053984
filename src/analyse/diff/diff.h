/* What changed between two runs, for the same amount of work. */
#pragma once

#include "analyse/diagnose.h"
#include "analyse/diff/profile.h"

enum rs_side {
    RS_BEFORE,
    RS_AFTER,
    RS_SIDES
};

struct rs_diff_run {
    const char *path;
    struct rs_profile profile;
    struct rs_diagnosis diagnosis;
};

/*
 * Figures are for one unit of work. Those of an operation or a communicator are means over all ranks, so that they add
 * up to the total; a rank's are its own. A side on which the row does not occur has no operations.
 */
struct rs_diff_row {
    struct rs_profile_row sides[RS_SIDES];
    const char *label;
    int32_t rank;
    struct rs_time_split change;
};

typedef RS_VEC(struct rs_diff_row) rs_diff_rows;

struct rs_diff {
    const struct rs_diff_run *runs; /* RS_SIDES of them */
    bool is_per_step;               /* otherwise the unit of work is all that BEFORE did */
    double units[RS_SIDES];         /* that each run did */
    struct rs_diff_row total;
    double change; /* of the total, as a fraction of BEFORE's */
    /* Largest change first. Ranks go by their time outside communication, in the direction that the total moved. */
    rs_diff_rows rows[RS_BREAKDOWNS];
    RS_VEC(const char *) notes;
};

/* Both runs must have a timed operation, and outlive the diff. */
void rs_diff_compare(struct rs_diff *diff, const struct rs_diff_run runs[RS_SIDES]);
void rs_diff_free(struct rs_diff *diff);
