/* The whole diagnosis of a job: every analysis, their findings weighed into one verdict, and how far to trust it. */
#pragma once

#include "analyse/finding.h"

struct rs_diagnose_options {
    int64_t hang_after_ns; /* an operation unfinished for this long is stuck */
    double min_loss;       /* the least fraction of the job's time that a slow finding must cost */
};

#define RS_DEFAULT_DIAGNOSE_OPTIONS ((struct rs_diagnose_options){.hang_after_ns = 60 * RS_SECOND, .min_loss = 0.03})

/* What the verdict rests on. */
struct rs_coverage {
    int32_t ranks_seen;
    int32_t ranks_expected;
    int64_t ops;
    int64_t dropped;
    int64_t span_ns;              /* the longest that any one rank was observed for */
    RS_VEC(struct rs_note) notes; /* doubts first */
};

/* Holds nothing of the job's, so it may outlive it. */
struct rs_diagnosis {
    enum rs_verdict verdict;
    const char *summary;      /* one sentence: the first finding's, or why there is none */
    const char *advice;       /* what to do next, or NULL */
    RS_VEC(int32_t) culprits; /* ascending */
    double slowdown;          /* NaN if it could not be measured */
    struct rs_coverage coverage;
    rs_findings findings; /* gravest first, then costliest */
};

/* The job must be sealed. */
void rs_diagnose(const struct rs_job *job, const struct rs_diagnose_options *options, struct rs_diagnosis *diagnosis);
void rs_diagnosis_free(struct rs_diagnosis *diagnosis);

/* For a job too long to hold at once: give it as sealed windows in order of time, each freed after its call. */
struct rs_diagnoser;

struct rs_diagnoser *rs_diagnoser_new(const struct rs_diagnose_options *options);
void rs_diagnoser_add(struct rs_diagnoser *diagnoser, const struct rs_job *window);
/* Takes the last window, which must hold every unfinished operation, and frees the diagnoser. */
void rs_diagnoser_finish(struct rs_diagnoser *diagnoser, const struct rs_job *window, struct rs_diagnosis *diagnosis);
/* Only for one that is given up before its last window. */
void rs_diagnoser_free(struct rs_diagnoser *diagnoser);
