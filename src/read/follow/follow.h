/*
 * Follows a running job, from a folder of growing files or from a Unix socket that it listens on. It keeps a sliding
 * window of the newest run, so memory does not grow with time, and can show a caller every record once.
 */
#pragma once

#include "base/error.h"
#include "model/job.h"

/*
 * `news` holds one rank's new operations and gaps, with its identity and last heartbeat. The arguments are those of
 * rs_live_window_take(), so a visitor may take the batch into a window of its own, in place of the follower's.
 */
typedef void rs_batch_visitor(void *context, struct rs_key key, struct rs_rank *news, bool lists_all_in_flight);

struct rs_follow_options {
    const char *path;           /* a folder or a file, which need not exist yet; or a socket */
    bool listens;               /* the path is a socket to make */
    int64_t window_ns;          /* how far back each rank's operations are kept, from its last */
    rs_batch_visitor *on_batch; /* may be NULL; with one, old segments and earlier runs are read too */
    void *context;
};

struct rs_follower;

/* NULL on failure. */
struct rs_follower *rs_follow_open(const struct rs_follow_options *options, struct rs_error *error);
void rs_follow_close(struct rs_follower *follower);

/*
 * Waits for that long, or until a signal comes or `wake_fd` (-1 for none) can be read, and takes in all that is new.
 * Gives whether anything was. Trouble with a file or a line becomes a note of the job.
 */
bool rs_follow_poll(struct rs_follower *follower, int64_t wait_ns, int wake_fd);
/* The window, sealed. It holds until the next poll. */
const struct rs_job *rs_follow_job(struct rs_follower *follower);
/* Goes up each time that a newer run replaces the one being followed. */
int64_t rs_follow_run(const struct rs_follower *follower);
