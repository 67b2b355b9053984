/* A Unix socket to which any number of processes stream NDJSON. */
#pragma once

#include "read/follow/window.h"

struct rs_listener;

/* Replaces a socket that nobody listens on, and nothing else. NULL on failure. */
struct rs_listener *rs_listener_open(const char *path, struct rs_error *error);
/* Reads until that time on the monotonic clock, a signal, or something to read on `wake_fd`. */
void rs_listener_serve(struct rs_listener *listener, int64_t until_ns, int wake_fd, struct rs_live_window *window);
/* Removes the socket. */
void rs_listener_close(struct rs_listener *listener);
