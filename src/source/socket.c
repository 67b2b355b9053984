#include "source/socket.h"

#include "base/clock.h"
#include "source/lines.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

/* Places in the list of descriptors. */
enum {
    WAKER,
    LISTENING,
    FIRST_CONNECTION
};

struct connection {
    struct rs_origin *origin;
    struct rs_lines *lines;
    bool has_news;
};

struct listener {
    struct rs_record_source source;
    struct sockaddr_un address;
    RS_VEC(struct pollfd) polled;
    RS_VEC(struct connection) connections;
    char buffer[RS_LINES_READ_BYTES];
};

static bool clear_way(const struct sockaddr_un *address, struct rs_error *error)
{
    struct stat status;
    if (lstat(address->sun_path, &status) != 0) {
        return true;
    }
    if (!S_ISSOCK(status.st_mode)) {
        return rs_fail(error, "cannot listen on %s: it exists and is no socket", address->sun_path);
    }
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
    bool is_stale = connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 && errno == ECONNREFUSED;
    close(probe);
    if (!is_stale) {
        return rs_fail(error, "cannot listen on %s: another program already does", address->sun_path);
    }
    unlink(address->sun_path);
    return true;
}

static void pass_on(struct connection *connection)
{
    if (connection->has_news) {
        rs_lines_settle(connection->lines);
        rs_origin_update(connection->origin);
        connection->has_news = false;
    }
}

static void disconnect(struct listener *listener, size_t place)
{
    struct pollfd *polled = &listener->polled.items[FIRST_CONNECTION + place];
    struct connection *connection = &listener->connections.items[place];
    close(polled->fd);
    pass_on(connection);
    rs_lines_free(connection->lines);
    connection->origin->is_closed = true;
    *polled = listener->polled.items[--listener->polled.count];
    *connection = listener->connections.items[--listener->connections.count];
}

static void accept_all(struct listener *listener)
{
    for (int fd; (fd = accept4(listener->polled.items[LISTENING].fd, NULL, NULL, SOCKET_FLAGS)) >= 0;) {
        struct rs_origin *origin = rs_source_add_origin(&listener->source, listener->address.sun_path);
        RS_VEC_PUSH(&listener->polled, (struct pollfd){.fd = fd, .events = POLLIN});
        RS_VEC_PUSH(&listener->connections, (struct connection){origin, rs_lines_new(origin)});
    }
    if (errno == EMFILE || errno == ENFILE) {
        rs_job_note(&listener->source.notes, RS_NOTE_DOUBT, "too few file descriptors for every rank; raise ulimit -n");
        listener->polled.items[LISTENING].events = 0;
    }
}

static void receive(struct listener *listener, size_t place)
{
    ssize_t got = read(listener->polled.items[FIRST_CONNECTION + place].fd, listener->buffer, sizeof listener->buffer);
    if (got > 0) {
        rs_lines_take(listener->connections.items[place].lines, listener->buffer, (size_t)got);
        listener->connections.items[place].has_news = true;
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        disconnect(listener, place);
    }
}

/* Gives whether to go on. */
static bool serve_once(struct listener *listener, int64_t wait_ns)
{
    struct timespec wait = rs_timespec(RS_MAX(wait_ns, 0));
    if (ppoll(listener->polled.items, listener->polled.count, &wait, NULL) <= 0) {
        return false;
    }
    for (size_t place = listener->connections.count; place-- > 0;) {
        if (listener->polled.items[FIRST_CONNECTION + place].revents != 0) {
            receive(listener, place);
        }
    }
    if (listener->polled.items[LISTENING].revents != 0) {
        accept_all(listener);
    }
    return wait_ns > 0 && listener->polled.items[WAKER].revents == 0;
}

static bool serve(struct rs_record_source *source, int64_t wait_ns, int wake_fd, struct rs_error *error RS_UNUSED)
{
    struct listener *listener = (struct listener *)source;
    int64_t until_ns = rs_monotonic_ns() + wait_ns;
    listener->polled.items[WAKER].fd = wake_fd;
    listener->polled.items[LISTENING].events = POLLIN;
    while (serve_once(listener, until_ns - rs_monotonic_ns())) {
    }
    RS_VEC_FOR (connection, &listener->connections) {
        pass_on(connection);
    }
    return true;
}

static void close_listener(struct rs_record_source *source)
{
    struct listener *listener = (struct listener *)source;
    while (listener->connections.count > 0) {
        disconnect(listener, 0);
    }
    close(listener->polled.items[LISTENING].fd);
    unlink(listener->address.sun_path);
    RS_VEC_FREE(&listener->polled);
    RS_VEC_FREE(&listener->connections);
}

struct rs_record_source *rs_socket_source(const char *path, struct rs_error *error)
{
    static const struct rs_source_methods methods = {serve, close_listener};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (path[0] == '\0' || strlen(path) >= sizeof address.sun_path) {
        rs_fail(error, "cannot listen on '%s': a socket's path has 1 to %zu bytes", path, sizeof address.sun_path - 1);
        return NULL;
    }
    memcpy(address.sun_path, path, strlen(path) + 1);
    if (!clear_way(&address, error)) {
        return NULL;
    }
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || listen(fd, SOMAXCONN) != 0) {
        rs_fail_errno(error, "cannot listen on %s", path);
        close(fd);
        return NULL;
    }
    struct listener *listener = rs_alloc(1, sizeof *listener);
    listener->source.methods = &methods;
    listener->address = address;
    RS_VEC_PUSH(&listener->polled, (struct pollfd){.fd = -1, .events = POLLIN});
    RS_VEC_PUSH(&listener->polled, (struct pollfd){.fd = fd, .events = POLLIN});
    return &listener->source;
}
