/*
 * The rate from each sender to each receiver, against that of like links. Only senders' steps are used, and only their
 * time on the wire: a receiver cannot tell a slow wire from a late sender. A long trace is fed in windows.
 */
#pragma once

#include "analyse/finding.h"
#include "analyse/match.h"
#include "base/map.h"

/* Symbol and name. */
#define RS_LINK_FAULTS(X)   \
    X(NONE, NULL)           \
    X(HOST, "host")         \
    X(RANK, "rank")         \
    X(SENDER, "sender")     \
    X(RECEIVER, "receiver") \
    X(LINK, "link")

/* What a slow link has in common with others, widest first. */
#define RS_DECLARE_LINK_FAULT(symbol, name) RS_LINK_FAULT_##symbol,
enum rs_link_fault {
    RS_LINK_FAULTS(RS_DECLARE_LINK_FAULT)
};

struct rs_link_end {
    int32_t rank;     /* global */
    const char *host; /* or NULL */
};

/* Sums over operations. */
struct rs_link_traffic {
    int64_t ops;
    double bytes;
    double ns;
    double like_ns; /* what like links take for those bytes */
};

struct rs_link {
    struct rs_link_end from;
    struct rs_link_end to;
    bool by_kernel; /* the GPU moves the data itself, not the network proxy */
    struct rs_link_traffic all;
    struct rs_link_traffic compared; /* that had a like */
    struct rs_link_traffic slow;     /* that was far below it */
    bool is_slow;                    /* for long enough to be no accident */
    int64_t slow_since_ns;           /* if it is slow; RS_NO_TIME if from its first operation */
    uint8_t fault;                   /* enum rs_link_fault; NONE also where too many are slow to single one out */

    const char *comm; /* in which it was last slow, or else first seen */
    int64_t streak;
    int64_t longest_streak;
    int64_t streak_began_ns;
    double excess_ns;
};

/* A zeroed one is empty. */
struct rs_links {
    RS_VEC(struct rs_link) list;
    struct rs_map places;
    RS_VEC(int64_t) excess_ns;
};

/*
 * Takes in a window. Gives, for each of its instances, how much shorter the transfer would have been without the slow
 * links; or NULL if there are none. That holds until the next call.
 */
const int64_t *rs_links_add(struct rs_links *links, const struct rs_match *window);
/* Halves the sums, where that leaves enough to judge by. */
void rs_links_age(struct rs_links *links);
/* Slow ones first, then by rate against their like. No window may follow. */
void rs_links_sort(struct rs_links *links);
void rs_links_free(struct rs_links *links);

/* Appends a slow_link finding for each fault, and shares the job's `lost_ns` among them. */
void rs_links_report(const struct rs_links *links, int64_t lost_ns, rs_findings *findings);

/* NULL for RS_LINK_FAULT_NONE. */
const char *rs_link_fault_name(enum rs_link_fault fault);

/* In GB/s. */
static inline double rs_link_rate(const struct rs_link_traffic *traffic)
{
    return traffic->bytes / traffic->ns;
}

/* What it is judged by: a slow link's slow operations, since it may have been sound before. */
static inline const struct rs_link_traffic *rs_link_judged(const struct rs_link *link)
{
    return link->is_slow ? &link->slow : &link->compared;
}

/* Of what it is judged by, or of all its traffic if it has no like. */
static inline double rs_link_shown_rate(const struct rs_link *link)
{
    return rs_link_rate(link->compared.ops > 0 ? rs_link_judged(link) : &link->all);
}

/* 1 is as fast as its like. NaN if it has none. */
static inline double rs_link_relative(const struct rs_link *link)
{
    return rs_link_judged(link)->like_ns / rs_link_judged(link)->ns;
}
