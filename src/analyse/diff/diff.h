/* What changed between two runs, for the same amount of work. */
#pragma once

#include "analyse/diagnose.h"
#include "analyse/diff/run_time.h"

enum rs_side {
    RS_BEFORE,
    RS_AFTER,
    RS_SIDES
};

struct rs_diff_run {
    const char *path;
    struct rs_run_time run_time;
    struct rs_diagnosis diagnosis;
};

/*
 * Figures are for one unit of work. Those of an operation or a communicator are means over all ranks, so that they add
 * up to the total; a rank's are its own. A side on which the row does not occur has no operations.
 */
struct rs_diff_row {
    struct rs_run_time_row sides[RS_SIDES];
    const char *label;
    int32_t rank;
    struct rs_time_split change;
};

typedef RS_VEC(struct rs_diff_row) rs_diff_rows;

/* One rank's GPU, on average. */
struct rs_gpu_diff {
    bool is_per_marked_step; /* otherwise for the diff's unit of work */
    double ns[RS_SIDES][RS_GPU_PART_COUNT];
};

struct rs_diff {
    const struct rs_diff_run *runs; /* RS_SIDES of them */
    bool is_per_step;               /* otherwise the unit of work is all that BEFORE did */
    double units[RS_SIDES];         /* that each run did */
    struct rs_diff_row total;
    double change; /* of the total, as a fraction of BEFORE's */
    /* Largest change first. Ranks go by their time outside communication, in the direction that the total moved. */
    rs_diff_rows rows[RS_BREAKDOWNS];
    struct rs_gpu_diff gpu; /* only if rs_diff_has_gpu() */
    RS_VEC(const char *) notes;
};

static inline int32_t rs_diff_ranks(const struct rs_diff_run *run)
{
    return run->run_time.ranks > 0 ? run->run_time.ranks : (int32_t)run->diagnosis.gpu.ranks.count;
}

static inline bool rs_diff_has_gpu(const struct rs_diff_run runs[RS_SIDES])
{
    return rs_gpu_span(&runs[RS_BEFORE].diagnosis.gpu.total) > 0 &&
           rs_gpu_span(&runs[RS_AFTER].diagnosis.gpu.total) > 0;
}

static inline bool rs_diff_has_ops(const struct rs_diff_run runs[RS_SIDES])
{
    return runs[RS_BEFORE].run_time.ranks > 0 && runs[RS_AFTER].run_time.ranks > 0;
}

/* Both runs must have a timed operation, or both kernels. They must outlive the diff. */
void rs_diff_compare(struct rs_diff *diff, const struct rs_diff_run runs[RS_SIDES]);
void rs_diff_free(struct rs_diff *diff);
