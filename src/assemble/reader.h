/* One run being read: its job, and a cursor for each rank. */
#pragma once

#include "assemble/cursor.h"
#include "assemble/notes.h"
#include "assemble/runs.h"

/* Zeroed but for `filling`, it has no rank. */
struct rs_run_reader {
    struct rs_filling filling;
    struct rs_job job;
    rs_cursors cursors; /* by slot */
    rs_origins origins; /* those of the cursors */
};

/*
 * Makes the job, sealed, out of the run and whatever its pieces hold already. It is called again when the run has
 * changed, and then keeps what it has of the processes that remain.
 */
void rs_reader_set_run(struct rs_run_reader *reader, const struct rs_run *run, const struct rs_read_options *options);
/* Tells the source what time is wanted of the reader's pieces. Call it before the first fill. */
void rs_reader_select_time(struct rs_run_reader *reader, struct rs_span wanted);
/* Forgets the cursors whose ranks have been removed from the job, and puts the rest in its order. */
void rs_reader_follow_job(struct rs_run_reader *reader);
/* Moves the origins' notes to the job. */
void rs_reader_take_notes(struct rs_run_reader *reader);
void rs_reader_free(struct rs_run_reader *reader);
