/* Follows the running jobs of a source that grows. Memory does not grow with time, and a look costs what is new. */
#pragma once

#include "assemble/assembler.h"
#include "assemble/live_run.h"
#include "assemble/silence.h"

/* What is known of a run without reading it. */
struct rs_run_state {
    const char *job_id;
    int32_t attempt;
    struct rs_span span;
    int64_t silent_ns; /* since any rank wrote a record; RS_UNKNOWN if none has a time */
    bool has_exited;   /* all its ranks that have a record */
    bool is_closed;    /* its files are gone, or its connections */
};

/* The runs are in order of their last records. */
typedef bool rs_run_test(void *context, const struct rs_run_state *runs, size_t count, size_t index);

struct rs_follow_options {
    struct rs_live_options live;
    rs_run_test *wants;                      /* gets the same context; NULL for the runs that no restart has replaced */
    rs_last_record_finder *find_last_record; /* likewise; may be NULL */
};

struct rs_follower {
    RS_VEC(struct rs_live_run *) runs; /* in order of id */
    struct rs_job notes;               /* those that are about no run */

    struct rs_follow_options options;
    struct rs_assembler assembler;
    RS_VEC(struct rs_live_run *) by_run; /* for each of the assembler's runs; NULL if it is not followed */
    int64_t last_id;
    size_t earlier_strings;
};

/* Takes over the source and the pool of strings: one that is interned from now on may be freed by the next poll. */
struct rs_follower *rs_follow_open(struct rs_source *source, const struct rs_follow_options *options);
/*
 * Waits for that long, or until a signal comes or `wake_fd` (-1 for none) can be read, and takes in all that is new.
 * Trouble with a file, a line or a server becomes a note.
 */
void rs_follow_poll(struct rs_follower *follower, int64_t wait_ns, int wake_fd);
void rs_follow_close(struct rs_follower *follower);
