/* One cause of trouble, as every analysis reports it. Its strings are interned. */
#pragma once

#include "analyse/cause.h"
#include "model/job.h"

/* Symbol, name and exit status, in rising order of gravity. */
#define RS_VERDICTS(X)                 \
    X(HEALTHY, "healthy", 0)           \
    X(INCONCLUSIVE, "inconclusive", 3) \
    X(SLOW, "slow", 10)                \
    X(HUNG, "hung", 11)                \
    X(MISMATCH, "mismatch", 12)        \
    X(DEAD, "dead", 13)

/* Symbol, name, the verdict that it brings, and the action that it calls for while its cause calls for none. */
#define RS_FINDING_KINDS(X)                                                               \
    X(LATE_RANK, "late_rank", SLOW, INVESTIGATE)                                          \
    X(SLOW_STAGE, "slow_stage", SLOW, REBALANCE)                                          \
    X(ROTATING, "rotating", SLOW, INVESTIGATE)                                            \
    X(SLOW_LINK, "slow_link", SLOW, INVESTIGATE)                                          \
    X(SLOW_TRANSFER, "slow_transfer", SLOW, INVESTIGATE)                                  \
    X(UNEVEN_LOAD, "uneven_load", SLOW, REBALANCE)                                        \
    X(SILENT, "silent", INCONCLUSIVE, INVESTIGATE)                                        \
    X(BLOCKED, "silent", HUNG, INVESTIGATE) /* a silence that stacks show to be a hang */ \
    X(NEVER_JOINED, "never_joined", HUNG, INVESTIGATE)                                    \
    X(NEVER_ENQUEUED, "never_enqueued", HUNG, INVESTIGATE)                                \
    X(NEVER_STARTED, "never_started", HUNG, INVESTIGATE)                                  \
    X(STALLED_TRANSFER, "stalled_transfer", HUNG, INVESTIGATE)                            \
    X(DEADLOCK, "deadlock", HUNG, FIX_PROGRAM)                                            \
    X(MISMATCH, "mismatch", MISMATCH, FIX_PROGRAM)                                        \
    X(DEAD_RANK, "dead_rank", DEAD, INVESTIGATE)

#define RS_DECLARE_VERDICT(symbol, name, status) RS_VERDICT_##symbol,
#define RS_DECLARE_FINDING_KIND(symbol, name, verdict, action) RS_FINDING_##symbol,

enum rs_verdict {
    RS_VERDICTS(RS_DECLARE_VERDICT) RS_VERDICT_COUNT
};
enum rs_finding_kind {
    RS_FINDING_KINDS(RS_DECLARE_FINDING_KIND) RS_FINDING_KIND_COUNT
};

/* Global ranks, ascending and distinct. */
typedef RS_VEC(int32_t) rs_rank_set;

/* One member of a finding's `evidence` object. */
struct rs_fact {
    const char *key;
    enum {
        RS_FACT_INT,
        RS_FACT_DECIMAL,
        RS_FACT_TEXT
    } type;
    union {
        int64_t integer;
        double decimal;
        const char *text;
    };
};

/* One link of the chain from the victims back to the cause. */
struct rs_chain_link {
    int32_t waiter;    /* a global rank that stands for all who wait here */
    int32_t waiters;   /* how many those are */
    int32_t waits_for; /* a global rank, or RS_UNKNOWN */
    const char *comm;  /* the communicator's label */
    uint8_t kind;      /* of the operation */
    int64_t seq;       /* RS_UNKNOWN for a link that recurs */
    int64_t wait_ns;   /* or RS_UNKNOWN */
};

/* A line of a log. */
struct rs_quote {
    const char *file;
    int64_t line;
    int64_t rank;     /* that it is about, or RS_UNKNOWN */
    const char *text; /* other people's; or NULL */
};

/* How often a stack was sampled on a culprit and on a few of its peers. */
struct rs_stack_count {
    const char *stack; /* NULL outside Python */
    int64_t own;
    int64_t peers;
};

struct rs_finding {
    enum rs_finding_kind kind;
    rs_rank_set ranks;
    bool ranks_are_culprits;
    bool clears_hosts; /* nothing points to the culprits' hosts, so only a cause that calls for draining lists them */
    struct rs_cause cause;
    enum rs_next_action action;   /* set only where the analysis knows better than its kind; see rs_finding_action() */
    int32_t stuck_ranks;          /* how many a hang has stopped */
    int64_t lost_ns;              /* of the job's wall time; RS_UNKNOWN if it has no price */
    int64_t onset_ns;             /* when it began; RS_NO_TIME if it was there from the start */
    const char *summary;          /* one sentence */
    const char *advice;           /* what to check next, in one sentence */
    const char *stack;            /* as in rs_detail, or NULL */
    RS_VEC(const char *) reasons; /* the evidence in words, strongest first, a line each */
    RS_VEC(struct rs_fact) facts; /* the evidence in numbers */
    RS_VEC(struct rs_chain_link) chain;
    RS_VEC(struct rs_quote) quotes; /* the lines that prove it, strongest first */
    const char *host;               /* one that is at fault, even if its ranks are not known; or NULL */
    RS_VEC(struct rs_stack_count) samples;
    int32_t sampled_rank; /* whose `samples` they are; RS_UNKNOWN for ranks that take turns */

    /* Filled in by rs_finding_locate(). */
    RS_VEC(struct rs_identity) places; /* one for each of `ranks`; blank but for the rank if it left no record */
    RS_VEC(const char *) hosts;        /* distinct, in the order of `ranks` */
};

typedef RS_VEC(struct rs_finding) rs_findings;

/* The address holds until the next finding is added. */
struct rs_finding *rs_findings_add(rs_findings *findings, enum rs_finding_kind kind);
void rs_findings_free(rs_findings *findings);
void rs_finding_free(struct rs_finding *finding);

void rs_rank_set_add(rs_rank_set *set, int32_t rank);
/* Makes a set of ranks that were appended in any order, which for many is faster than adding each. */
void rs_rank_set_sort(rs_rank_set *set);
bool rs_rank_set_has(const rs_rank_set *set, int32_t rank);

void rs_finding_add_rank(struct rs_finding *finding, int32_t rank);
/* Makes a sentence of it, with a capital and a full stop. */
void rs_finding_add_reason(struct rs_finding *finding, const char *format, ...) RS_PRINTF(2, 3);
void rs_finding_add_int(struct rs_finding *finding, const char *key, int64_t value);
void rs_finding_add_decimal(struct rs_finding *finding, const char *key, double value);
void rs_finding_add_text(struct rs_finding *finding, const char *key, const char *value);
/* NULL if it has no such fact. */
const struct rs_fact *rs_finding_fact(const struct rs_finding *finding, const char *key);
/* Copies where its ranks ran from a sealed job. */
void rs_finding_locate(struct rs_finding *finding, const struct rs_job *job);
/* What its cause calls for; failing that its own `action`; failing that what its kind calls for. */
enum rs_next_action rs_finding_action(const struct rs_finding *finding);
/* Whether its hosts belong in a hostlist: they are to be drained, or hold a culprit that nothing else explains. */
bool rs_finding_blames_hosts(const struct rs_finding *finding);

const char *rs_finding_kind_name(enum rs_finding_kind kind);
enum rs_verdict rs_finding_verdict(enum rs_finding_kind kind);
const char *rs_verdict_name(enum rs_verdict verdict);
int rs_verdict_exit_status(enum rs_verdict verdict);

/* "rank 2" or "ranks 0-3, 8 and 12 more", interned. The ranks are ascending. */
const char *rs_show_ranks(const int32_t *ranks, size_t count);
/* A communicator's label, as it should stand in a sentence. */
const char *rs_show_comm(const char *label);
/* "Rank 2" or "Ranks 2, 5", to begin a sentence about the finding's ranks. Interned. */
const char *rs_subject(const struct rs_finding *finding);

static inline const char *rs_show_rank_set(const rs_rank_set *ranks)
{
    return rs_show_ranks(ranks->items, ranks->count);
}

static inline const char *rs_one_or_many(const struct rs_finding *finding, const char *one, const char *many)
{
    return finding->ranks.count == 1 ? one : many;
}
