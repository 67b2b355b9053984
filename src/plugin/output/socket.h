/* A connection to a Unix stream socket that never blocks. The listener may be absent, late, slow or gone. */
#pragma once

#include "base/out.h"
#include "plugin/host/descriptor.h"

#include <sys/un.h>

struct rs_socket {
    struct sockaddr_un address;
    struct rs_descriptor descriptor; /* none when not connected */
    int connections;
    struct rs_out waiting; /* whole lines */
    size_t sent;           /* of those, in bytes */
    size_t tried_at;       /* their length when sending was last tried */
    int64_t attempt_ns;
    int64_t progress_ns;
};

/* False, with a warning, if the path cannot be a socket's. */
bool rs_socket_begin(struct rs_socket *socket, const char *path);
/* True if it has just connected. Attempts are spaced out, unless `is_urgent`. */
bool rs_socket_connect(struct rs_socket *socket, int64_t now_ns, bool is_urgent);
/* Sends what the listener will take now. `to_the_end` waits a bounded time, for as long as it keeps taking. */
void rs_socket_send(struct rs_socket *socket, bool to_the_end);
void rs_socket_send_if_much(struct rs_socket *socket);
/* Whether lines are waiting for a listener that is taking them. */
bool rs_socket_is_flowing(const struct rs_socket *socket, int64_t now_ns);
