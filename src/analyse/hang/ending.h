/* How each process ended, by its own account and by its parent's. Heartbeats and other ranks play no part here. */
#pragma once

#include "analyse/finding.h"

enum rs_ending_kind {
    RS_ENDING_UNKNOWN,   /* it is still running, or was killed with nobody to say so */
    RS_ENDING_ORDERLY,   /* in the plugin's traces, an uncaught exception looks like this too */
    RS_ENDING_STOPPED,   /* by its launcher, or from outside the job */
    RS_ENDING_TIMED_OUT, /* in communication */
    RS_ENDING_LOST_PEER, /* a connection to another rank broke */
    RS_ENDING_UNCLEAR,   /* it failed in a way that communication can bring about, such as SIGABRT from a watchdog */
    RS_ENDING_OWN,       /* it failed, and nothing points to another rank */
};

struct rs_ending {
    enum rs_ending_kind kind;
    int64_t ns;                               /* on its own clock, or RS_NO_TIME */
    const struct rs_failure *failure;         /* or NULL */
    const struct rs_termination *termination; /* or NULL */
};

/* It points into the job. */
struct rs_endings {
    struct rs_ending *ranks;              /* by slot */
    RS_VEC(struct rs_ending) unrecorded;  /* of workers that left no trace; each has a termination with a rank */
    const struct rs_termination *command; /* of what `rankscope run` started, or NULL */
    bool was_cancelled;
    bool has_failed; /* some process did not end well */
};

void rs_endings_read(struct rs_endings *endings, const struct rs_job *job);
void rs_endings_free(struct rs_endings *endings);

static inline bool rs_ending_is_comm_error(const struct rs_ending *ending)
{
    return ending->kind == RS_ENDING_TIMED_OUT || ending->kind == RS_ENDING_LOST_PEER;
}

/* What most ranks did is the fault of none of them. */
static inline bool rs_are_most_ranks(size_t count, size_t of)
{
    return count > 1 && 2 * count > of;
}

/* Whether it asks a process to stop, as launchers, schedulers and terminals do. */
bool rs_signal_is_request(int64_t signal);
/* Whether both are the same exception, signal or exit status. */
bool rs_endings_are_alike(const struct rs_ending *a, const struct rs_ending *b);
/* "ValueError", "SIGKILL" or "exit status 3", interned; NULL if the process is not known to have failed. */
const char *rs_show_ending(const struct rs_ending *ending);
struct rs_cause rs_ending_cause(const struct rs_ending *ending);
/* Says that the finding's ranks ended so. They are its culprits unless they are most of `of_ranks`. */
void rs_describe_ending(struct rs_finding *finding, const struct rs_ending *ending, size_t of_ranks);
