/* Every job that a follower hears of, each with its own recent past, until it has finished. */
#pragma once

#include "metrics/tallies.h"
#include "read/follow/window.h"

struct rs_board_options {
    struct rs_diagnose_options diagnose;
    int64_t window_ns;
    int64_t keep_ns; /* how long a job stays after all its ranks have exited */
};

struct rs_board_job;

/* Zeroed but for its options, it is empty. */
struct rs_board {
    struct rs_board_options options;
    RS_VEC(struct rs_board_job *) jobs;
    struct rs_tallies tallies;
    int64_t jobs_gone;
};

/* An rs_batch_visitor. */
void rs_board_take(void *context, struct rs_key key, struct rs_rank *news, bool lists_all_in_flight);
/* Forgets the jobs that have finished, and writes the rest as Prometheus's text. */
void rs_board_publish(struct rs_board *board, struct rs_out *out);
void rs_board_free(struct rs_board *board);
