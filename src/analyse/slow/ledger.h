/* What is remembered from one window to the next. Its size depends on the job's shape, not on its length. */
#pragma once

#include "analyse/slow/roles.h"
#include "analyse/slow/series.h"

#define RS_NO_ROUTE UINT32_MAX

struct rs_ledger_rank {
    int32_t rank; /* global */
    const char *host;
    int64_t free_ns; /* when its last operation so far ended; RS_NO_TIME before the first */
    /* Of its own time before operations with an enqueue time: all of it, and the part after the enqueue. */
    double enqueued_own_ns;
    double device_ns;
};

struct rs_ledger_comm {
    const char *label;
    RS_VEC(int32_t) slots; /* of the members that left a record */
    int32_t hosts;         /* 0 if unknown */
};

/* A track, across windows. */
struct rs_route {
    uint32_t comm;
    uint8_t kind;
    int32_t ends[2];         /* a pair's sender and receiver, as in its track */
    uint64_t methods;        /* one bit for each algorithm and protocol that has been connected */
    uint64_t likeness;       /* equal on routes whose transfers should take the same time; 0 until one is measured */
    uint16_t usual_method;   /* that of its like, or its own earlier one, if it has moved off that; */
    uint16_t unusual_method; /* and what it moved to */
};

/* An operation of the rank whose pattern gives the steps. */
struct rs_beat {
    int64_t ns;
    uint32_t route;
};

struct rs_ledger {
    RS_VEC(struct rs_ledger_rank) ranks; /* by slot */
    RS_VEC(struct rs_ledger_comm) comms;
    RS_VEC(struct rs_route) routes;
    struct rs_map route_places;
    struct rs_roles roles;

    /* A row for each slot: its own time less its role's mean. Then one for each role: that mean. */
    struct rs_series own;
    /* Two rows for each route: the time that its transfers took, and the time that their like took. */
    struct rs_series transfers;
    struct rs_map usual_transfers; /* likeness and size class to that usual time and method */

    int32_t beat_slot;
    RS_VEC(struct rs_beat) beats;

    int64_t judged_ns;
    int64_t ops;
    int64_t timed_ops;
    int64_t compared_ops; /* those whose own time could be set beside another rank's */
    int32_t world_size;
    bool saw_overlap;
    bool is_undated; /* its times only put bare durations in order */
};

/* Learns the job's shape from its first window. */
void rs_ledger_open(struct rs_ledger *ledger, const struct rs_match *match);
void rs_ledger_free(struct rs_ledger *ledger);
/* Adds the route if it is new. */
uint32_t rs_ledger_route(struct rs_ledger *ledger, const struct rs_track *track);

struct rs_slots {
    const int32_t *items;
    size_t count;
};

/* The members that left a record. */
struct rs_slots rs_route_slots(const struct rs_ledger *ledger, const struct rs_route *route);

static inline uint16_t rs_op_method(const struct rs_op *op)
{
    return (uint16_t)(op->algo << 8 | op->proto);
}
