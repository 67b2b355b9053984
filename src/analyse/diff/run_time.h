/* Where one run's time went. Each moment of each rank is counted once, however many operations overlap in it. */
#pragma once

#include "analyse/match.h"

struct rs_time_split {
    double outside_ns; /* with no operation under way */
    double wait_ns;
    double transfer_ns;
};

/* A kind of operation, a communicator or a rank. */
struct rs_run_time_row {
    uint64_t key; /* equal in every run of the same job, which a communicator's id is not */
    const char *label;
    int32_t rank; /* for a rank's row */
    struct rs_time_split time;
    double ops;
    double bytes;
    uint8_t algo; /* of its longest transfer */
    uint8_t proto;
    int64_t longest_ns;
};

enum rs_breakdown {
    RS_BREAKDOWN_OP,
    RS_BREAKDOWN_COMM,
    RS_BREAKDOWN_RANK,
    RS_BREAKDOWNS
};

typedef RS_VEC(struct rs_run_time_row) rs_run_time_rows;

/* A zeroed one is empty. */
struct rs_run_time {
    rs_run_time_rows rows[RS_BREAKDOWNS]; /* sums over the ranks; a row without operations means nothing */
    struct rs_run_time_row total;
    int32_t ranks;        /* that had a timed operation */
    bool durations_only;  /* so the time outside operations is not known */
    double unrecorded_ns; /* left out for gaps in mid-run; a sum over the ranks */

    RS_VEC(int64_t) covered_ns; /* by slot: up to when its time has been counted */
    RS_VEC(uint32_t) comms_by_first_use;
};

/* Windows come in order of time. Left out are each rank's start-up, and all times at which any rank has a gap. */
void rs_run_time_add(struct rs_run_time *run_time, const struct rs_match *window);
/* Names the rows. Takes the last window's job. */
void rs_run_time_finish(struct rs_run_time *run_time, const struct rs_job *job);
void rs_run_time_free(struct rs_run_time *run_time);

static inline double rs_time_split_sum(struct rs_time_split time)
{
    return time.outside_ns + time.wait_ns + time.transfer_ns;
}
