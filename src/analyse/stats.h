/* Durations, bandwidth and waiting, for each rank and for groups of operations. Its memory is flat over windows. */
#pragma once

#include "analyse/gpu/peers.h"
#include "analyse/stats_quantiles.h"
#include "model/job.h"

/* What rows are grouped by: one bit for each of rs_stats_key_names. */
enum rs_stats_key {
    RS_BY_OP = 1 << 0,
    RS_BY_COMM = 1 << 1,
    RS_BY_SIZE = 1 << 2,
    RS_BY_RANK = 1 << 3,
};

extern const char *const rs_stats_key_names[];

struct rs_stats_sums {
    int64_t ops;
    int64_t unfinished;
    int64_t time_ns; /* of those with a duration */
    int64_t wait_ns; /* for other ranks; RS_UNKNOWN if no operation could be split */
};

/* Bytes over the time of the operations that moved them. */
struct rs_stats_rate {
    double bytes;
    double ns;
};

struct rs_stats_row {
    /* Each of these four is meaningful only if the rows are grouped by it. */
    uint8_t kind;
    uint32_t comm; /* a place in the job's communicators, or RS_NO_COMM */
    int64_t bytes;
    int32_t slot;

    struct rs_stats_sums sums;
    struct rs_stats_rate algorithm;
    struct rs_stats_rate bus;
    struct rs_quantiles durations;
    int64_t p50_ns; /* these three are set at the finish; RS_UNKNOWN if nothing has a duration */
    int64_t p99_ns;
    int64_t max_ns;
};

/* Zero it and set `by`. */
struct rs_stats {
    unsigned by;
    RS_VEC(struct rs_stats_row) rows;   /* the longest total first, once finished */
    RS_VEC(struct rs_stats_sums) ranks; /* by slot */
    int64_t ops;
    int64_t matched; /* collectives joined across all their members */
    struct rs_span span;
    struct rs_gpu_time gpu;
    struct rs_gpu_comparison *gpu_comparisons; /* by slot, once finished */
    struct rs_map row_places;
};

/* Takes each sealed window of a job in turn. */
void rs_stats_add(struct rs_stats *stats, const struct rs_job *job);
/* Takes the last window again. */
void rs_stats_finish(struct rs_stats *stats, const struct rs_job *job);
void rs_stats_free(struct rs_stats *stats);

/* In GB/s, which is bytes a nanosecond. NaN if nothing had both a size and a duration. */
double rs_stats_gbs(struct rs_stats_rate rate);
