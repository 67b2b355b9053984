/* A possible finding: a node of the graph at which the waiting ends. Also the phrases that all candidates share. */
#pragma once

#include "analyse/hang/waits.h"

/* Only the candidates of the best grade are reported: the others are likely to be their effects. */
enum rs_grade {
    RS_GRADE_PLAIN,
    RS_GRADE_LIKELY,   /* the rank may be held up by something that is not on record */
    RS_GRADE_POSSIBLE, /* lost records would look the same */
    RS_GRADE_UNSEEN,   /* the job is hung, and the records do not show why */
    RS_GRADE_AS_USUAL, /* the rank is idle where it always is, perhaps waiting by some means that is not on record */
    RS_GRADE_EFFECT,   /* another candidate explains it, so it is never reported */
};

/* What a candidate rests on, which decides what it must show to become a finding. */
enum rs_basis {
    RS_BASIS_WAIT,      /* others wait there */
    RS_BASIS_HEARTBEAT, /* a rank was gone before the others */
    RS_BASIS_CALLS,     /* the members' calls disagree */
    RS_BASIS_ENDING,    /* a process's own ending says that it failed */
};
#define RS_BASES (RS_BASIS_ENDING + 1)

struct rs_candidate {
    struct rs_finding finding;
    enum rs_grade grade;
    enum rs_basis basis;
    bool ranks_are_suspects;             /* the finding's ranks are no culprits, but the evidence points to them */
    rs_nodes nodes;                      /* the first is the example that is described */
    const struct rs_blocked_op *blocked; /* the one that is described, or NULL */
};

typedef RS_VEC(struct rs_candidate) rs_candidates;

/* The address holds until the next candidate is added. */
struct rs_candidate *rs_candidates_add(rs_candidates *candidates, enum rs_finding_kind kind, enum rs_grade grade);
void rs_candidate_free(struct rs_candidate *candidate);
void rs_candidates_free(rs_candidates *candidates);

/* These two are for a candidate whose first node is a rank. */
static inline const struct rs_rank_state *rs_candidate_example(const struct rs_candidate *candidate,
                                                               const struct rs_waits *waits)
{
    return &waits->snapshot.states[candidate->nodes.items[0]];
}
void rs_add_last_call(struct rs_candidate *candidate, const struct rs_waits *waits);

/* Of the blocked operations with an edge to these nodes, the one that most ranks wait in; or NULL. */
const struct rs_blocked_op *rs_busiest_blocked_op(const struct rs_waits *waits, const rs_nodes *nodes);
/* Blames nobody, for a candidate whose blocked operation predates the records. */
void rs_candidate_describe_late_records(struct rs_candidate *candidate, const struct rs_waits *waits);
/* Adds the chain, if it has none, and what can be said of any hang: how many wait, since when and in what. */
void rs_candidate_complete(struct rs_candidate *candidate, const struct rs_waits *waits);
struct rs_chain_link rs_link_at(const struct rs_waits *waits, const struct rs_blocked_op *blocked, int32_t waits_for);

/* These are interned. */

/* "all_reduce #5 on tp" */
const char *rs_show_call(const struct rs_waits *waits, uint32_t comm, uint8_t kind, int64_t seq);
const char *rs_show_blocked_op(const struct rs_waits *waits, const struct rs_blocked_op *blocked);
const char *rs_show_op(const struct rs_waits *waits, int32_t slot, const struct rs_op *op);

/* Advice to take the rank's stack, with what it often shows. */
const char *rs_show_stack_advice(const struct rs_rank *rank, const char *often);
