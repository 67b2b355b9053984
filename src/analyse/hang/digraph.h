/* A directed graph, and the two searches that a hang needs. Both take linear time and no recursion. */
#pragma once

#include "base/vec.h"

#define RS_NO_NODE UINT32_MAX

typedef RS_VEC(uint32_t) rs_nodes;

struct rs_edge {
    uint32_t from;
    uint32_t to;
};

/* Each node's neighbours are nodes[first[node]] up to nodes[first[node + 1]]. */
struct rs_adjacency {
    uint32_t *first;
    uint32_t *nodes;
};

struct rs_digraph {
    uint32_t node_count;
    RS_VEC(struct rs_edge) edges;
    struct rs_adjacency forward; /* these two are filled in by rs_digraph_index() */
    struct rs_adjacency backward;
};

void rs_digraph_index(struct rs_digraph *graph);
void rs_digraph_free(struct rs_digraph *graph);

/* Visits each end of the paths from `starts`: a node with no way on, or a set of cycles with no way out. */
void rs_digraph_find_ends(const struct rs_digraph *graph, const rs_nodes *starts,
                          void (*visit)(void *context, const uint32_t *nodes, size_t count), void *context);

/* Every node from which one of some goals can be reached. */
struct rs_approach {
    rs_nodes nodes; /* the goals first, then the rest from near to far */
    uint32_t *next; /* by node: its next step, itself for a goal, and RS_NO_NODE if it reaches none */
};

struct rs_approach rs_digraph_approach(const struct rs_digraph *graph, const uint32_t *goals, size_t count);
void rs_approach_free(struct rs_approach *approach);
