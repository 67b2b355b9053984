/* The numbers that monitoring wants of a running job: totals that only grow, and the state of the recent past. */
#pragma once

#include "analyse/diagnose.h"
#include "analyse/pulse.h"

/* The built-in kinds of operation. All others count as kind 0. */
#define RS_VITAL_KINDS (RS_OP_BARRIER + 1)
/* Histograms take many series, so only the commonest kinds have their own. */
#define RS_VITAL_HISTOGRAMS 5
#define RS_VITAL_BOUNDS 9

/* The upper bounds of the histograms' buckets. */
extern const int64_t rs_vital_bounds_ns[RS_VITAL_BOUNDS];
/* The kind that has each histogram. The first, kind 0, takes all the rest. */
extern const uint8_t rs_vital_histogram_kinds[RS_VITAL_HISTOGRAMS];

/* Nothing but doubles, which cannot overflow and are what Prometheus keeps. */
struct rs_totals {
    double ops[RS_VITAL_KINDS];
    double bytes[RS_VITAL_KINDS];
    double buckets[RS_VITAL_HISTOGRAMS][RS_VITAL_BOUNDS + 1]; /* not cumulative */
    double duration_ns[RS_VITAL_HISTOGRAMS];
    double dropped;
};

/* Counts the finished operations and the gaps. */
void rs_totals_count(struct rs_totals *totals, const struct rs_rank *news);
void rs_totals_add(struct rs_totals *totals, const struct rs_totals *more);

/* NaN where unknown. */
struct rs_rank_vitals {
    const struct rs_rank *rank;
    struct rs_totals totals; /* these two are for the caller to fill in */
    double heartbeat_age_s;
    double waiting; /* shares of the recent past */
    double waiting_caused;
    double bus_bytes_per_second;
    double oldest_in_flight_s;
    double is_culprit;
    enum rs_cause_kind cause; /* of the gravest finding that blames it */
    enum rs_next_action action;
};

struct rs_job_vitals {
    const char *job;
    enum rs_verdict verdict;
    enum rs_cause_kind cause; /* of the gravest finding */
    enum rs_next_action action;
    double slowdown;
    double ranks_seen;
    double ranks_expected;
    RS_VEC(struct rs_rank_vitals) ranks; /* by slot */
};

/* The job must be sealed and have a rank, and must outlive the result. */
struct rs_job_vitals rs_vitals_take(const struct rs_job *job, const struct rs_diagnosis *diagnosis,
                                    const struct rs_pulse *pulses);
