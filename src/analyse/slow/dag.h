/* One window's dependencies, compact enough to keep until the causes are known and can be priced. */
#pragma once

#include "analyse/slow/window.h"

#define RS_INSTANCE_BITS 27
#define RS_NO_NODE_INSTANCE ((1U << RS_INSTANCE_BITS) - 1)

/* A rank spends its own time, then arrives at a group, or waits for one to end, or does both. */
struct rs_node {
    double ready_ns;                      /* when its group was complete, since the rank's first operation started */
    float tail_ns;                        /* from then to its end */
    float stride_ns;                      /* since the rank's previous operation started */
    uint32_t group;                       /* RS_NO_GROUP if it depends on no other rank */
    uint32_t instance : RS_INSTANCE_BITS; /* RS_NO_NODE_INSTANCE unless its own time can be compared */
    uint32_t arrives : 1;
    uint32_t awaits : 1;
    uint32_t prompt : 1; /* it is awaited before the rank does anything else */
    uint32_t aside : 1;  /* it moves the stream that runs aside, and not the rank */
    uint32_t queued : 1; /* it started as the one before it ended, so the rank may have been ready long before */
};

struct rs_dag_meeting {
    uint32_t route; /* or RS_NO_ROUTE */
    uint32_t instance;
    int32_t arrivals;
    int32_t last_slot; /* or RS_UNKNOWN */
    float wait_ns;     /* the longest */
    float transfer_ns;
    float link_ns; /* the part of that which slow links added */
};

struct rs_dag {
    const struct rs_roles *roles;
    size_t slots;
    size_t *first_node; /* by slot, with one more at the end */
    double *ends_ns;    /* by slot: when it was last free, on the nodes' clock */
    RS_VEC(struct rs_node) nodes;
    RS_VEC(float) own;                      /* by node */
    RS_VEC(struct rs_dag_meeting) meetings; /* by group */
    RS_VEC(int64_t) instance_ns;
    RS_VEC(uint8_t) conducts; /* by instance */
    int64_t from_ns;          /* on the common clock */
    int64_t to_ns;
    int64_t judged_ns;
    size_t ops;
    double link_ns;
    bool had_unseen_waits; /* which `own` leaves out, so that even an unchanged replay may gain */
};

/* The window must have fewer than RS_NO_NODE_INSTANCE instances. A zeroed graph is empty. */
void rs_dag_build(struct rs_dag *dag, const struct rs_window *window, const struct rs_roles *roles);
void rs_dag_free(struct rs_dag *dag);

/*
 * How much sooner the job would end if each node's own time were `own`, and each group's transfer were shorter by
 * `savings`.
 */
double rs_dag_replay(const struct rs_dag *dag, const float *own, const float *savings);
