/* The lines of one file that are worth keeping. A message that a process repeats is kept once, so memory is bounded. */
#pragma once

#include "base/map.h"
#include "model/job.h"
#include "read/log/pattern.h"

struct rs_kept_line {
    struct rs_log_line record;
    char *texts;      /* holds the record's texts */
    int64_t progress; /* the count of steps when it was written */
};

/* A zeroed one is empty. */
struct rs_kept_lines {
    RS_VEC(struct rs_kept_line) lines;
    struct rs_map places;   /* what makes a line new, to its index */
    RS_VEC(size_t) pending; /* errors that the job may yet outlive */
    int64_t generation;     /* lines of an earlier one are not replaced */
    int64_t progress;       /* steps that were seen while an error was pending */
    int64_t last_error_progress;
    int64_t unnamed_errors;
    int64_t overflow_line; /* the first that there was no room for, or 0 */
};

/* This many steps after an error show that the job went on. */
#define RS_LOG_OUTLIVING_STEPS 3

/* Whether rs_kept_add() would keep it, which saves completing a record that it would not. */
bool rs_kept_wants(const struct rs_kept_lines *kept, const struct rs_log_line *record);
/* Copies the record, with a bounded and masked part of `text`. */
void rs_kept_add(struct rs_kept_lines *kept, const struct rs_log_line *record, struct rs_slice text);
/* Decides which of the pending errors the job outlived. */
void rs_kept_settle(struct rs_kept_lines *kept);
/* Moves them to the job, in the order of their lines, and frees the rest. */
void rs_kept_finish(struct rs_kept_lines *kept, const char *file, struct rs_job *job);

/* Tracebacks with no prefix are counted, since each may be another rank's. */
static inline bool rs_kept_is_unnamed(const struct rs_log_line *record)
{
    return record->traceback == 1 && record->rank == RS_UNKNOWN && record->pid == RS_UNKNOWN &&
           record->local_rank == RS_UNKNOWN;
}

static inline bool rs_kept_awaits_progress(const struct rs_kept_lines *kept)
{
    return kept->pending.count > 0 && kept->progress - kept->last_error_progress < RS_LOG_OUTLIVING_STEPS;
}
