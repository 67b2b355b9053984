/* The whole diagnosis of a job: every analysis, their findings weighed into one verdict, and how far to trust it. */
#pragma once

#include "analyse/coverage.h"
#include "analyse/finding.h"
#include "analyse/gpu/gpu.h"
#include "analyse/slow/slow.h"

struct rs_diagnose_options {
    int64_t hang_after_ns; /* an operation unfinished for this long is stuck */
    double min_loss;       /* the least fraction of the job's time that a slow finding must cost */
};

#define RS_DEFAULT_DIAGNOSE_OPTIONS \
    ((struct rs_diagnose_options){.hang_after_ns = 60 * RS_SECOND, .min_loss = RS_DEFAULT_MIN_LOSS})

/* Holds nothing of the job's, so it may outlive it. */
struct rs_diagnosis {
    enum rs_verdict verdict;
    const char *summary;        /* one sentence: the first finding's, or why there is none */
    const char *advice;         /* what to do next, or NULL */
    enum rs_next_action action; /* the first finding's */
    rs_rank_set culprits;
    rs_rank_set suspects; /* the evidence points to them, short of proof; none is a culprit */
    double slowdown;      /* NaN if it could not be measured */
    struct rs_coverage coverage;
    rs_findings findings;       /* gravest first, then costliest */
    struct rs_slow_result pace; /* roles, steps and each rank's cost over time */
    struct rs_gpu_time gpu;
};

/* The job must be sealed. */
void rs_diagnose(const struct rs_job *job, const struct rs_diagnose_options *options, struct rs_diagnosis *diagnosis);
void rs_diagnosis_free(struct rs_diagnosis *diagnosis);

/* For a job too long to hold at once. */
struct rs_diagnoser;

struct rs_diagnoser *rs_diagnoser_new(const struct rs_diagnose_options *options);
/* Takes each sealed window in order of time, and keeps nothing of it. Hangs are judged on the last. */
void rs_diagnoser_add(struct rs_diagnoser *diagnoser, const struct rs_job *window);
/* Call it once, with the last window that was added. */
void rs_diagnoser_finish(struct rs_diagnoser *diagnoser, const struct rs_job *job, struct rs_diagnosis *diagnosis);
void rs_diagnoser_free(struct rs_diagnoser *diagnoser);
