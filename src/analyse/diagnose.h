/* The whole diagnosis of a job: every analysis, their findings weighed into one verdict, and how far to trust it. */
#pragma once

#include "analyse/coverage.h"
#include "analyse/finding.h"
#include "analyse/gpu/gpu.h"
#include "analyse/slow/slow.h"

struct rs_diagnose_options {
    int64_t hang_after_ns; /* an operation unfinished for this long is stuck */
    double min_loss;       /* the least fraction of the job's time that a slow finding must cost */
    size_t window_ops;     /* as the user chose it, or 0 */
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
    double min_loss;      /* as it was asked with */
    double loading_share; /* of the time, if most ranks spend much of it waiting for their loaders; else NaN */
    struct rs_coverage coverage;
    rs_findings findings;       /* gravest first, then costliest */
    struct rs_slow_result pace; /* steps, the budget, and who was awaited when */
    struct rs_gpu_time gpu;
};

/* The job must be sealed. */
void rs_diagnose(const struct rs_job *job, const struct rs_diagnose_options *options, struct rs_diagnosis *diagnosis);
/* Makes it inconclusive. The reason follows "No verdict, because". */
void rs_diagnosis_give_up(struct rs_diagnosis *diagnosis, const char *reason, const char *advice);
void rs_diagnosis_free(struct rs_diagnosis *diagnosis);

/* For a job that is too long to hold at once, or still running. It keeps summaries, and no operations. */
struct rs_diagnoser;

struct rs_diagnoser *rs_diagnoser_new(const struct rs_diagnose_options *options);
/*
 * Takes windows of any size in order of time. Each finished operation is in one of them, with its other members. Slots
 * stay as they are, and communicators may be added.
 */
void rs_diagnoser_reduce(struct rs_diagnoser *diagnoser, const struct rs_match *window);
/* Judges the pace from the summaries, and hangs from `recent`, which has the same slots. More windows may follow. */
void rs_diagnoser_ask(const struct rs_diagnoser *diagnoser, struct rs_match *recent,
                      const struct rs_diagnose_options *options, struct rs_diagnosis *diagnosis);
/*
 * Drops what is more than `keep_ns` older than the newest window, as far as that leaves enough steps to judge by. Sums
 * that are not kept by time decay, with that half-life.
 */
void rs_diagnoser_forget(struct rs_diagnoser *diagnoser, int64_t keep_ns);
/* Every string that it holds between windows. See base/intern.h. */
void rs_diagnoser_keep_strings(const struct rs_diagnoser *diagnoser);
/* Matches a sealed window and reduces it. The match holds until the next call. */
const struct rs_match *rs_diagnoser_add(struct rs_diagnoser *diagnoser, const struct rs_job *window);
/* Asks with the last window that was added, which must be unchanged. */
void rs_diagnoser_finish(struct rs_diagnoser *diagnoser, const struct rs_job *job, struct rs_diagnosis *diagnosis);
void rs_diagnoser_free(struct rs_diagnoser *diagnoser);
