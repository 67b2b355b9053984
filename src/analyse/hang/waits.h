/*
 * Who waits for whom, as a graph. A rank's unfinished operation leads to the blocked operation that it is in and to the
 * operation before it. A blocked operation leads to whatever keeps each missing member away: an earlier operation, or
 * else the rank itself. So the causes of a hang are where the paths end.
 */
#pragma once

#include "analyse/hang/blocked_op.h"
#include "analyse/hang/digraph.h"

/* The nodes are, in order: the ranks, their unfinished operations, the blocked operations, no_record and left_out. */
struct rs_waits {
    struct rs_snapshot snapshot;
    rs_blocked_ops blocked_ops;
    struct rs_digraph graph;
    RS_VEC(int32_t) owners;  /* the slot of each node that is a rank or an operation */
    uint32_t *first_op;      /* by slot */
    uint32_t no_record;      /* stands for every member that left no file */
    uint32_t left_out;       /* stands for every member that the user did not ask for */
    RS_VEC(int32_t) missing; /* the global ranks that may fill the places of which nothing is known */
};

void rs_waits_build(struct rs_waits *waits, const struct rs_match *match, int64_t hang_after_ns);
void rs_waits_free(struct rs_waits *waits);

/* RS_UNKNOWN unless the node is a rank or one of its operations. */
static inline int32_t rs_node_slot(const struct rs_waits *waits, uint32_t node)
{
    return node < waits->owners.count ? waits->owners.items[node] : RS_UNKNOWN;
}

/* NULL unless the node is a blocked operation. */
static inline const struct rs_blocked_op *rs_node_blocked_op(const struct rs_waits *waits, uint32_t node)
{
    bool is_blocked_op = node >= waits->owners.count && node < waits->no_record;
    return is_blocked_op ? &waits->blocked_ops.items[node - waits->owners.count] : NULL;
}

static inline uint32_t rs_blocked_op_node(const struct rs_waits *waits, const struct rs_blocked_op *blocked)
{
    return (uint32_t)(waits->owners.count + (size_t)(blocked - waits->blocked_ops.items));
}

static inline int32_t rs_slot_rank(const struct rs_waits *waits, int32_t slot)
{
    return waits->snapshot.states[slot].rank->who.rank;
}
