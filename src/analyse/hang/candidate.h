/* A place where the waiting ends, on its way to becoming a finding, and the words that all causes share. */
#pragma once

#include "analyse/hang/waits.h"

/* Only the causes of the best grade are reported: the others are likely to be their effects. */
enum rs_grade {
    RS_GRADE_PLAIN,
    RS_GRADE_LIKELY,   /* the rank may be held up in an operation whose end is never reported */
    RS_GRADE_POSSIBLE, /* lost records would look the same */
    RS_GRADE_UNSEEN,   /* the job is hung, and the records do not show why */
};

struct rs_candidate {
    struct rs_finding finding;
    enum rs_grade grade;
    rs_nodes nodes;
    const struct rs_blocked_op *blocked; /* the one to tell the story from, or NULL */
};

typedef RS_VEC(struct rs_candidate) rs_candidates;

/* The address holds until the next cause is added. */
struct rs_candidate *rs_candidates_add(rs_candidates *candidates, enum rs_finding_kind kind, enum rs_grade grade);
void rs_candidate_free(struct rs_candidate *candidate);

/* Of the blocked operations that lead straight to these nodes, the one at which the most have arrived; NULL if none
 * does. */
const struct rs_blocked_op *rs_busiest_blocked_op(const struct rs_waits *waits, const rs_nodes *nodes);
/* Blames nobody, for a cause whose blocked operation predates the records. */
void rs_candidate_describe_late_records(struct rs_candidate *candidate, const struct rs_waits *waits);
/* Adds the chain, if it has none, and what can be said of any hang: how many wait, since when and in what. */
void rs_candidate_complete(struct rs_candidate *candidate, const struct rs_waits *waits);
struct rs_chain_link rs_link_at(const struct rs_waits *waits, const struct rs_blocked_op *blocked, int32_t waits_for);

/* These are interned. */

/* "Rank 2" or "Ranks 2, 5", to begin a sentence. */
const char *rs_subject(const struct rs_finding *finding);
/* "all_reduce #5 on tp" */
const char *rs_show_call(const struct rs_waits *waits, uint32_t comm, uint8_t kind, int64_t seq);
const char *rs_show_blocked_op(const struct rs_waits *waits, const struct rs_blocked_op *blocked);
const char *rs_show_op(const struct rs_waits *waits, int32_t slot, const struct rs_op *op);

static inline const char *rs_one_or_many(const struct rs_finding *finding, const char *one, const char *many)
{
    return finding->ranks.count == 1 ? one : many;
}
