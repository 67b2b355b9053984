/* What is known of one link, and the list of them. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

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
    double usual_ns; /* what comparable links take for those bytes */
};

struct rs_link {
    struct rs_link_end from;
    struct rs_link_end to;
    bool by_kernel; /* the GPU moves the data itself, not the network proxy */
    struct rs_link_traffic all;
    struct rs_link_traffic compared; /* that had comparable traffic */
    struct rs_link_traffic slow;     /* that was far below the usual rate */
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

/* Of what it is judged by, or of all its traffic if no link is comparable. */
static inline double rs_link_shown_rate(const struct rs_link *link)
{
    return rs_link_rate(link->compared.ops > 0 ? rs_link_judged(link) : &link->all);
}

/* 1 is as fast as usual. NaN if no link is comparable. */
static inline double rs_link_relative(const struct rs_link *link)
{
    return rs_link_judged(link)->usual_ns / rs_link_judged(link)->ns;
}
