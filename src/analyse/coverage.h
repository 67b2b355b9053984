/* How much of a job its records show, and whether that is enough to call it healthy. */
#pragma once

#include "analyse/match.h"

struct rs_coverage {
    int32_t ranks_seen;
    int32_t ranks_expected;
    int64_t ops;
    int64_t dropped;
    int64_t span_ns;              /* the longest that any one rank's operations cover */
    const char *cure;             /* for the reason that rs_coverage_measure() gave, if more records would not help */
    RS_VEC(struct rs_note) notes; /* doubts first */
};

struct rs_attendance {
    int64_t collectives;
    int64_t incomplete;    /* those of which some member has no record */
    int64_t instances;     /* of any kind */
    int64_t untimed;       /* those of which some member has no trusted time */
    int64_t suspect_calls; /* these two count each rank's operations, and only where much is untimed */
    int64_t suspect_replays;
};

/* What is counted across windows. A zeroed one is empty. */
struct rs_census {
    RS_VEC(struct rs_span) spans;            /* by slot */
    RS_VEC(struct rs_attendance) attendance; /* by communicator */
};

void rs_census_add(struct rs_census *census, const struct rs_match *window);
/* Halves the counts, where that leaves enough to judge by. */
void rs_census_age(struct rs_census *census);
void rs_census_free(struct rs_census *census);

/* Takes the last window. Gives the reason why too much is missing to call the job healthy, or NULL. */
const char *rs_coverage_measure(struct rs_coverage *coverage, const struct rs_census *census, const struct rs_job *job);
void rs_coverage_note(struct rs_coverage *coverage, enum rs_note_kind kind, const char *text);
