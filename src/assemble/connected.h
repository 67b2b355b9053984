/* Finds the processes that provably ran together: NCCL gives each communicator a random id. */
#pragma once

#include "assemble/processes.h"

struct rs_connected_set {
    RS_VEC(struct rs_process *) processes; /* of one format */
    struct rs_span span;
    bool has_world; /* one of those communicators takes in the whole job, so no other such set is of its run */
};

typedef RS_VEC(struct rs_connected_set) rs_connected_sets;

/* Every process ends up in one set, if only by itself. */
void rs_find_connected(rs_processes *processes, rs_connected_sets *sets);
void rs_connected_sets_free(rs_connected_sets *sets);
