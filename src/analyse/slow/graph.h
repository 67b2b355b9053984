/* The dependencies of some consecutive windows, compact enough to keep until the causes are known and can be priced. */
#pragma once

#include "analyse/match.h"

enum rs_node_flag {
    RS_NODE_ARRIVES = 1,      /* at its instance */
    RS_NODE_AWAITS = 2,       /* the end of its instance */
    RS_NODE_COMPARABLE = 4,   /* it starts an operation, and `ns` can be set beside other ranks' */
    RS_NODE_QUEUED = 8,       /* it started as another ended, so the work before it was not seen */
    RS_NODE_SIDE_STREAM = 16, /* it moves a stream that runs beside the rank's work, and not the rank */
    RS_NODE_HOST_BOUND = 32,  /* it started as soon as it was enqueued */
    RS_NODE_LISTENS = 64,     /* to another rank's broadcast */
};

/* The start of an operation, or its end, or both if the rank did nothing in between. */
struct rs_node {
    uint32_t instance; /* a place in the graph's instances */
    float ns;          /* before a start, the rank's own time; before an end, the time for which it was blocked */
    float slack_ns;    /* until the last member arrived; for an end, until the last instance that ends with it did */
    uint16_t call;     /* equal on ranks that use the same kind of operation on corresponding communicators */
    uint8_t flags;
    uint8_t overlapped; /* the share of its own time in which an operation ran behind it, out of UINT8_MAX */
};

struct rs_graph_instance {
    int64_t ns;     /* its end on the common clock; RS_NO_TIME if no member is timed */
    uint32_t track; /* a place in the summary's tracks */
    uint32_t seq;
    int32_t last_slot; /* or RS_UNKNOWN */
    float wait_ns;     /* the longest */
    float transfer_ns;
    float link_ns; /* the part of that which slow links added */
};

struct rs_graph_rank {
    RS_VEC(struct rs_node) nodes;
    double charge_ns;
};

struct rs_graph {
    struct rs_graph_rank *ranks; /* by slot */
    RS_VEC(struct rs_graph_instance) instances;
    struct rs_span span; /* on the common clock */
    size_t ops;
};

/* Its own time with no operation running. */
static inline float rs_node_bare_ns(const struct rs_node *node)
{
    return node->ns * (1 - (float)node->overlapped / UINT8_MAX);
}

static inline bool rs_node_shows_own_time(const struct rs_node *node)
{
    return (node->flags & (RS_NODE_COMPARABLE | RS_NODE_QUEUED)) == RS_NODE_COMPARABLE;
}
