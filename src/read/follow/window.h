/* The recent past of the processes of the newest run, put together from batches of their records. */
#pragma once

#include "read/follow/follow.h"

/* One rank of one process, across its segments and its connections. */
struct rs_live_process {
    struct rs_key key;
    struct rs_identity who;
    int64_t began_ns; /* as stated, or else its first record's time */
    int32_t segment;  /* the newest seen */
    struct rs_rank *rank;
    size_t trimmed_weight;
};

struct rs_live_window {
    struct rs_follow_options options;
    RS_VEC(struct rs_live_process) processes;
    struct rs_map places; /* a key to a place in `processes` */
    int64_t run;
    int64_t run_began_ns; /* processes that began before this belong to earlier runs */
    int64_t batches;
    int64_t sealed_batches;
    int64_t noted_until_ns; /* when the notes expire; 0 while there are none */
    struct rs_job job;      /* borrows the processes' ranks */
};

struct rs_key rs_live_process_key(const struct rs_rank *rank);
/* Gives the process, which is added if new, or NULL if it belongs to an earlier run. The address is short-lived. */
struct rs_live_process *rs_live_window_admit(struct rs_live_window *window, struct rs_key key,
                                             const struct rs_rank *news);
/*
 * Takes the operations and gaps out of `news`. With `lists_all_in_flight`, its unfinished operations replace those
 * known; without, each stands until a later record of it comes.
 */
void rs_live_window_take(struct rs_live_window *window, struct rs_key key, struct rs_rank *news,
                         bool lists_all_in_flight);
/* Takes a file's rosters, notes and selection, and gives true, if the process `teller` is of the present run. */
bool rs_live_window_learn(struct rs_live_window *window, struct rs_key teller, const struct rs_job *told);
const struct rs_job *rs_live_window_seal(struct rs_live_window *window);
void rs_live_window_clear(struct rs_live_window *window);
void rs_live_window_free(struct rs_live_window *window);
