/* Gathers the pieces of each rank, which may lie in several files. */
#pragma once

#include "read/load/files.h"

/* One rank as one process recorded it. */
struct rs_process {
    RS_VEC(struct rs_piece *) pieces; /* in order of time */
    const struct rs_file *file;       /* of the first piece */
    struct rs_identity who;
    struct rs_span span;
    size_t op_count;
    struct rs_rank *rank; /* the job's, once it is in one */
};

typedef RS_VEC(struct rs_process) rs_processes;

void rs_processes_gather(rs_files *files, rs_processes *processes);
/* Merges the pieces into one rank, which becomes the caller's. */
struct rs_rank *rs_process_take_rank(struct rs_process *process);
void rs_processes_free(rs_processes *processes);
