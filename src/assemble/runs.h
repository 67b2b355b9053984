/* Pairs the recordings that show one run, and chooses a run and its source. */
#pragma once

#include "assemble/recordings.h"

struct rs_run {
    RS_VEC(const struct rs_recording *) recordings; /* the most useful first */
    RS_RECORD_LISTS;                                /* those about the job, such as terminations */
};

typedef RS_VEC(struct rs_run) rs_runs;
typedef RS_VEC(const struct rs_process *) rs_process_list;

/* Oldest first. */
void rs_runs_find(const rs_recordings *recordings, rs_runs *runs);
void rs_runs_free(rs_runs *runs);

/* `wanted` is a run's number from 1, a job's id, or NULL for the newest. A note says what else there is. */
const struct rs_run *rs_runs_choose(const rs_runs *runs, const char *wanted, struct rs_job *notes,
                                    struct rs_error *error);
/*
 * Chooses where each rank's operations come from: the first recording, or failing that another of its family. The
 * run's other processes go to `others`.
 */
void rs_run_choose_processes(const struct rs_run *run, rs_process_list *chosen, rs_process_list *others,
                             struct rs_job *notes);
/* Writes a numbered line for each. */
void rs_put_runs(struct rs_out *out, const rs_runs *runs);
