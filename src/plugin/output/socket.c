#include "plugin/output/socket.h"

#include "base/clock.h"
#include "plugin/host/log.h"
#include "plugin/providers/function_probes.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define CONNECT_EVERY_NS (100 * RS_MS)
/* A listener that has taken nothing for this long is not waited for. */
#define PATIENCE_NS (250 * RS_MS)
#define LONGEST_DRAIN_NS (2 * RS_SECOND)
#define MUCH_BYTES ((size_t)(64 * RS_KIB))

bool rs_socket_begin(struct rs_socket *socket, const char *path)
{
    *socket = (struct rs_socket){.descriptor = RS_NO_DESCRIPTOR, .address.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof socket->address.sun_path) {
        rs_log("warning: RANKSCOPE_SOCKET is longer than the %zu bytes that a socket's path can have; no live records",
               sizeof socket->address.sun_path - 1);
        return false;
    }
    memcpy(socket->address.sun_path, path, strlen(path));
    return true;
}

bool rs_socket_connect(struct rs_socket *connection, int64_t now_ns, bool is_urgent)
{
    if (connection->descriptor.number >= 0 || (!is_urgent && now_ns - connection->attempt_ns < CONNECT_EVERY_NS)) {
        return false;
    }
    connection->attempt_ns = now_ns;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        return false;
    }
    if (connect(fd, (const struct sockaddr *)&connection->address, sizeof connection->address) != 0) {
        close(fd);
        return false;
    }
    connection->descriptor = rs_descriptor_keep(fd);
    connection->connections++;
    connection->progress_ns = now_ns;
    return true;
}

/* Forgets the lines that have gone out whole. One that is part sent stays, in case it has to be sent anew. */
static void forget_sent(struct rs_socket *socket)
{
    const char *last_end = socket->sent > 0 ? memrchr(socket->waiting.data, '\n', socket->sent) : NULL;
    if (last_end != NULL) {
        size_t whole = last_end + 1 - socket->waiting.data;
        socket->waiting.length -= whole;
        socket->sent -= whole;
        memmove(socket->waiting.data, last_end + 1, socket->waiting.length);
    }
}

/* A send of more than the kernel buffers at once can end inside a line, which a sudden end would leave cut. */
static size_t next_piece(const struct rs_socket *socket)
{
    const size_t atomic_bytes = 16 * RS_KIB;
    const char *from = socket->waiting.data + socket->sent;
    size_t left = socket->waiting.length - socket->sent;
    const char *last_end = left > atomic_bytes ? memrchr(from, '\n', atomic_bytes) : NULL;
    return last_end != NULL ? (size_t)(last_end + 1 - from) : left;
}

static void send_now(struct rs_socket *socket)
{
    RS_PROBE_FUNCTION();
    size_t before = socket->sent;
    ssize_t taken = 0;
    while (socket->descriptor.number >= 0 && socket->sent < socket->waiting.length && taken >= 0) {
        taken = send(rs_descriptor_fd(socket->descriptor), socket->waiting.data + socket->sent, next_piece(socket),
                     MSG_NOSIGNAL);
        socket->sent += RS_MAX(taken, 0);
    }
    bool is_gone = taken < 0 && errno != EAGAIN && errno != EINTR;
    if (socket->sent > before) {
        socket->progress_ns = rs_monotonic_ns();
    }
    forget_sent(socket);
    socket->tried_at = socket->waiting.length;
    if (is_gone) {
        rs_descriptor_close(&socket->descriptor);
        socket->sent = 0;
    }
}

bool rs_socket_is_flowing(const struct rs_socket *socket, int64_t now_ns)
{
    return socket->waiting.length > 0 && socket->descriptor.number >= 0 && now_ns - socket->progress_ns < PATIENCE_NS;
}

void rs_socket_send(struct rs_socket *socket, bool to_the_end)
{
    send_now(socket);
    int64_t deadline_ns = rs_monotonic_ns() + LONGEST_DRAIN_NS;
    while (to_the_end && rs_socket_is_flowing(socket, rs_monotonic_ns()) && rs_monotonic_ns() < deadline_ns) {
        poll(&(struct pollfd){.fd = rs_descriptor_fd(socket->descriptor), .events = POLLOUT}, 1,
             (int)(PATIENCE_NS / RS_MS));
        send_now(socket);
    }
}

void rs_socket_send_if_much(struct rs_socket *socket)
{
    if (socket->waiting.length >= socket->tried_at + MUCH_BYTES) {
        send_now(socket);
    }
}
