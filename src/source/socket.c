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

struct socket_source {
    struct rs_source source;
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

static void disconnect(struct socket_source *self, size_t place)
{
    struct pollfd *polled = &self->polled.items[FIRST_CONNECTION + place];
    struct connection *connection = &self->connections.items[place];
    close(polled->fd);
    pass_on(connection);
    rs_lines_free(connection->lines);
    connection->origin->is_closed = true;
    *polled = self->polled.items[--self->polled.count];
    *connection = self->connections.items[--self->connections.count];
}

static void accept_all(struct socket_source *self)
{
    for (int fd; (fd = accept4(self->polled.items[LISTENING].fd, NULL, NULL, SOCKET_FLAGS)) >= 0;) {
        struct rs_origin *origin = rs_source_add_origin(&self->source, self->address.sun_path);
        RS_VEC_PUSH(&self->polled, (struct pollfd){.fd = fd, .events = POLLIN});
        RS_VEC_PUSH(&self->connections, (struct connection){origin, rs_lines_new(origin)});
    }
    if (errno == EMFILE || errno == ENFILE) {
        rs_job_note(&self->source.notes, RS_NOTE_DOUBT, "too few file descriptors for every rank; raise ulimit -n");
        self->polled.items[LISTENING].events = 0;
    }
}

static void receive(struct socket_source *self, size_t place)
{
    ssize_t got = read(self->polled.items[FIRST_CONNECTION + place].fd, self->buffer, sizeof self->buffer);
    if (got > 0) {
        rs_lines_take(self->connections.items[place].lines, self->buffer, (size_t)got);
        self->connections.items[place].has_news = true;
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        disconnect(self, place);
    }
}

/* Gives whether to go on. */
static bool serve_once(struct socket_source *self, int64_t wait_ns)
{
    struct timespec wait = rs_timespec(RS_MAX(wait_ns, 0));
    if (ppoll(self->polled.items, self->polled.count, &wait, NULL) <= 0) {
        return false;
    }
    for (size_t place = self->connections.count; place-- > 0;) {
        if (self->polled.items[FIRST_CONNECTION + place].revents != 0) {
            receive(self, place);
        }
    }
    if (self->polled.items[LISTENING].revents != 0) {
        accept_all(self);
    }
    return wait_ns > 0 && self->polled.items[WAKER].revents == 0;
}

static void serve(struct rs_source *source, int64_t wait_ns, int wake_fd)
{
    struct socket_source *self = (struct socket_source *)source;
    int64_t until_ns = rs_monotonic_ns() + wait_ns;
    self->polled.items[WAKER].fd = wake_fd;
    self->polled.items[LISTENING].events = POLLIN;
    while (serve_once(self, until_ns - rs_monotonic_ns())) {
    }
}

static bool pass_all_on(struct rs_source *source, struct rs_error *error RS_UNUSED)
{
    RS_VEC_FOR (connection, &((struct socket_source *)source)->connections) {
        pass_on(connection);
    }
    return true;
}

static void close_source(struct rs_source *source)
{
    struct socket_source *self = (struct socket_source *)source;
    while (self->connections.count > 0) {
        disconnect(self, 0);
    }
    close(self->polled.items[LISTENING].fd);
    unlink(self->address.sun_path);
    RS_VEC_FREE(&self->polled);
    RS_VEC_FREE(&self->connections);
}

struct rs_source *rs_socket_source(const char *path, struct rs_error *error)
{
    static const struct rs_source_methods methods = {pass_all_on, close_source, serve};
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
    struct socket_source *self = rs_alloc(1, sizeof *self);
    self->source.methods = &methods;
    self->address = address;
    RS_VEC_PUSH(&self->polled, (struct pollfd){.fd = -1, .events = POLLIN});
    RS_VEC_PUSH(&self->polled, (struct pollfd){.fd = fd, .events = POLLIN});
    return &self->source;
}
