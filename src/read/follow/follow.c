#include "read/follow/follow.h"

#include "base/clock.h"
#include "read/follow/folder.h"
#include "read/follow/listener.h"

#include <poll.h>

struct rs_follower {
    struct rs_live_window window;
    struct rs_live_folder *folder; /* one of these two */
    struct rs_listener *listener;
};

struct rs_follower *rs_follow_open(const struct rs_follow_options *options, struct rs_error *error)
{
    struct rs_follower *follower = rs_alloc(1, sizeof *follower);
    follower->window = (struct rs_live_window){.options = *options, .run_began_ns = RS_NO_TIME};
    if (options->listens) {
        follower->listener = rs_listener_open(options->path, error);
    } else {
        follower->folder = rs_live_folder_open(options->path, error);
    }
    if (follower->listener == NULL && follower->folder == NULL) {
        free(follower);
        return NULL;
    }
    return follower;
}

void rs_follow_close(struct rs_follower *follower)
{
    if (follower->listener != NULL) {
        rs_listener_close(follower->listener);
    } else {
        rs_live_folder_close(follower->folder);
    }
    rs_live_window_free(&follower->window);
    free(follower);
}

bool rs_follow_poll(struct rs_follower *follower, int64_t wait_ns, int wake_fd)
{
    int64_t batches = follower->window.batches;
    if (follower->listener != NULL) {
        rs_listener_serve(follower->listener, rs_monotonic_ns() + wait_ns, wake_fd, &follower->window);
    } else {
        struct timespec wait = rs_timespec(wait_ns);
        ppoll(&(struct pollfd){.fd = wake_fd, .events = POLLIN}, 1, &wait, NULL);
        rs_live_folder_read(follower->folder, &follower->window);
    }
    return follower->window.batches != batches;
}

const struct rs_job *rs_follow_job(struct rs_follower *follower)
{
    return rs_live_window_seal(&follower->window);
}

int64_t rs_follow_run(const struct rs_follower *follower)
{
    return follower->window.run;
}
