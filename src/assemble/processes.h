/* Gathers the pieces of each rank, which may lie in several origins. */
#pragma once

#include "source/source.h"

/* One rank as one process recorded it. */
struct rs_process {
    int64_t id;                       /* it keeps this when the pieces are gathered again */
    RS_VEC(struct rs_piece *) pieces; /* in order of time */
    const struct rs_origin *origin;   /* of the first piece */
    struct rs_identity who;
    struct rs_span span;
    size_t op_count;
};

typedef RS_VEC(struct rs_process) rs_processes;

/* New processes get the ids after `last_id`. */
void rs_processes_gather(const struct rs_source *source, rs_processes *processes, int64_t *last_id);
void rs_processes_free(rs_processes *processes);
/* For a piece that is about to lose its operations, and that later ones may go on from. */
void rs_piece_remember_seqs(struct rs_piece *piece);
