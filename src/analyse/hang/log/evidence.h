/* A job's log lines, sorted by rank: what each rank said, and what its launcher said of it. */
#pragma once

#include "analyse/finding.h"
#include "model/log.h"

/* Each line is NULL if there is none. Errors that the job outlived, or that came of its being stopped, are left out. */
struct rs_logged_rank {
    const struct rs_log_line *any;
    const struct rs_log_line *failure; /* its own */
    const struct rs_log_line *victim;  /* its first error in communication */
    const struct rs_log_line *timeout;
    const struct rs_log_line *last_timeout;
    const struct rs_log_line *counters; /* its watchdog found an operation stuck or failed */
    const struct rs_log_line *stop;
    const struct rs_log_line *exit;
    const struct rs_log_line *destroyed;
    const struct rs_log_line *dump_signal;
    const struct rs_log_line *absent;
    const struct rs_log_line *stack;
    const char *host;
};

/* It points into the job. */
struct rs_log_evidence {
    const struct rs_job *job;
    struct rs_logged_rank *ranks; /* by global rank */
    int32_t size;                 /* the job has at least so many */
    const struct rs_log_line *first[RS_LOG_EVENT_COUNT];
    const struct rs_log_line *first_timeout; /* these three are of any rank, or of none */
    const struct rs_log_line *first_victim;
    const struct rs_log_line *first_error;
    const struct rs_log_line *timeout_clock;   /* the first dated line of its file from the first timeout on */
    const struct rs_log_line *caught;          /* the last exception that its rank seems to have survived */
    const struct rs_log_line *unnamed_failure; /* the first whose rank is not known */
    int32_t unnamed_failures;                  /* how many tracebacks like it there are */
    int32_t unnamed_victims;
    bool has_unnamed_stop;
    int64_t stuck_default_seq; /* the first operation of the default group that is known to be stuck, or RS_UNKNOWN */
};

/* What the logs come to. */
struct rs_log_verdict {
    struct rs_finding finding; /* it has no summary if there is none */
    rs_rank_set suspects;
    const char *unjudged; /* without a finding, why; and what to do */
    const char *advice;
};

/* Each gives whether it has filled in the verdict. */
typedef bool rs_log_rule(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict);

#define RS_FOR_LOGGED_RANKS(rank, evidence)                                                                      \
    for (const struct rs_logged_rank *(rank) = (evidence)->ranks; (rank) < (evidence)->ranks + (evidence)->size; \
         (rank)++)

void rs_log_evidence_read(struct rs_log_evidence *evidence, const struct rs_job *job);
void rs_log_evidence_free(struct rs_log_evidence *evidence);

/* Whether the line counts: the job did not outlive it, and it is no effect of a cancellation. */
bool rs_log_line_counts(const struct rs_log_evidence *evidence, const struct rs_log_line *line);
rs_rank_set rs_log_ranks_where(const struct rs_log_evidence *evidence,
                               bool (*test)(const struct rs_log_evidence *evidence, const struct rs_logged_rank *rank));
rs_rank_set rs_log_ranks_on(const struct rs_log_evidence *evidence, const char *host);
/* Whether it ended in good order: it destroyed a communicator, or its launcher ended without naming it. */
bool rs_log_rank_finished(const struct rs_log_evidence *evidence, const struct rs_logged_rank *rank);
/* A line in which a launcher says that some process failed, or NULL. */
const struct rs_log_line *rs_log_first_exit(const struct rs_log_evidence *evidence);
/* Whether one file has the errors of the ranks on each side of it, as a console has and a folder of files has not. */
bool rs_log_has_neighbours_errors(const struct rs_log_evidence *evidence, int32_t rank);

/* Begins the verdict's finding, which takes over `ranks`. */
struct rs_finding *rs_log_begin_finding(struct rs_log_verdict *verdict, enum rs_finding_kind kind, rs_rank_set ranks,
                                        bool are_culprits);
/* Takes NULL. */
void rs_finding_quote(struct rs_finding *finding, const struct rs_log_line *line);

static inline int32_t rs_log_rank_number(const struct rs_log_evidence *evidence, const struct rs_logged_rank *rank)
{
    return (int32_t)(rank - evidence->ranks);
}
