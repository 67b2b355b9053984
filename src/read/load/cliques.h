/* Finds the processes that provably ran together: NCCL gives each communicator a random id. */
#pragma once

#include "read/load/processes.h"

struct rs_clique {
    RS_VEC(struct rs_process *) processes; /* of one format */
    struct rs_span span;
    bool has_world; /* one of those communicators takes in the whole job, so no other such clique is of its run */
};

typedef RS_VEC(struct rs_clique) rs_cliques;

/* Every process ends up in one clique, if only by itself. */
void rs_cliques_find(rs_processes *processes, rs_cliques *cliques);
void rs_cliques_free(rs_cliques *cliques);
