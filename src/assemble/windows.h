/*
 * Shows a run a window at a time, so that memory does not grow with its length. A window ends at one instant on all
 * ranks, and the members of an operation are kept in the same one.
 */
#pragma once

#include "assemble/reader.h"

/* Sees each window of a job in turn. The job changes between calls. */
typedef void rs_window_visitor(void *context, const struct rs_job *job);

struct rs_windows {
    struct rs_run_reader *reader;
    size_t window_ops; /* about how many operations one holds; 0 to suit the number of ranks */
    rs_window_visitor *visit;
    void *context;
    bool is_final; /* of a live run: nothing more will come, so no rank is waited for */

    size_t growth; /* how many times the ranks' shares have been doubled */
    bool has_news;
};

/* Reads each rank's share of a window, and gives whether any has more. Sets `has_news` if anything was read. */
bool rs_windows_fill(struct rs_windows *windows);
/* Sets the cursors' offsets from the first operations of a job that has the reader's ranks, in its order. */
void rs_windows_set_clocks(struct rs_windows *windows, struct rs_job *job);
/* Shows what all ranks have been read past, if that is anything, and drops it. */
void rs_windows_show(struct rs_windows *windows);
