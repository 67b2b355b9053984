#include "read/follow/listener.h"

#include "base/clock.h"
#include "read/follow/lines.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

/* Places in the list of descriptors. */
enum {
    WAKER,
    DOOR,
    FIRST_CONNECTION
};

struct rs_listener {
    struct sockaddr_un address;
    RS_VEC(struct pollfd) polled;
    RS_VEC(struct rs_live_lines *) connections;
    char buffer[RS_LIVE_READ_BYTES];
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

/* Each process of the job takes a descriptor. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

struct rs_listener *rs_listener_open(const char *path, struct rs_error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (path[0] == '\0' || strlen(path) >= sizeof address.sun_path) {
        rs_fail(error, "cannot listen on '%s': a socket's path has 1 to %zu bytes", path, sizeof address.sun_path - 1);
        return NULL;
    }
    memcpy(address.sun_path, path, strlen(path) + 1);
    if (!clear_way(&address, error)) {
        return NULL;
    }
    int door = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (door < 0 || bind(door, (struct sockaddr *)&address, sizeof address) != 0 || listen(door, SOMAXCONN) != 0) {
        rs_fail_errno(error, "cannot listen on %s", path);
        close(door);
        return NULL;
    }
    allow_many_descriptors();
    struct rs_listener *listener = rs_alloc(1, sizeof *listener);
    listener->address = address;
    RS_VEC_PUSH(&listener->polled, (struct pollfd){.fd = -1, .events = POLLIN});
    RS_VEC_PUSH(&listener->polled, (struct pollfd){.fd = door, .events = POLLIN});
    return listener;
}

static void hang_up(struct rs_listener *listener, size_t place)
{
    struct pollfd *polled = &listener->polled.items[FIRST_CONNECTION + place];
    close(polled->fd);
    rs_live_lines_free(listener->connections.items[place]);
    *polled = listener->polled.items[--listener->polled.count];
    listener->connections.items[place] = listener->connections.items[--listener->connections.count];
}

static void let_in(struct rs_listener *listener, struct rs_live_window *window)
{
    for (int fd; (fd = accept4(listener->polled.items[DOOR].fd, NULL, NULL, SOCKET_FLAGS)) >= 0;) {
        RS_VEC_PUSH(&listener->polled, (struct pollfd){.fd = fd, .events = POLLIN});
        RS_VEC_PUSH(&listener->connections, rs_live_lines_new(listener->address.sun_path));
    }
    if (errno == EMFILE || errno == ENFILE) {
        rs_job_note(&window->job, RS_NOTE_DOUBT, "too few file descriptors for every rank; raise ulimit -n");
        listener->polled.items[DOOR].events = 0;
    }
}

static void hear(struct rs_listener *listener, size_t place, struct rs_live_window *window)
{
    ssize_t got = read(listener->polled.items[FIRST_CONNECTION + place].fd, listener->buffer, sizeof listener->buffer);
    if (got > 0) {
        rs_live_lines_take(listener->connections.items[place], listener->buffer, (size_t)got, window);
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        hang_up(listener, place);
    }
}

void rs_listener_serve(struct rs_listener *listener, int64_t until_ns, int wake_fd, struct rs_live_window *window)
{
    listener->polled.items[WAKER].fd = wake_fd;
    listener->polled.items[DOOR].events = POLLIN;
    for (bool goes_on = true; goes_on;) {
        int64_t left_ns = until_ns - rs_monotonic_ns();
        struct timespec wait = rs_timespec(RS_MAX(left_ns, 0));
        if (ppoll(listener->polled.items, listener->polled.count, &wait, NULL) <= 0) {
            return;
        }
        for (size_t place = listener->connections.count; place-- > 0;) {
            if (listener->polled.items[FIRST_CONNECTION + place].revents != 0) {
                hear(listener, place, window);
            }
        }
        if (listener->polled.items[DOOR].revents != 0) {
            let_in(listener, window);
        }
        goes_on = left_ns > 0 && listener->polled.items[WAKER].revents == 0;
    }
}

void rs_listener_close(struct rs_listener *listener)
{
    while (listener->connections.count > 0) {
        hang_up(listener, 0);
    }
    close(listener->polled.items[DOOR].fd);
    unlink(listener->address.sun_path);
    RS_VEC_FREE(&listener->polled);
    RS_VEC_FREE(&listener->connections);
    free(listener);
}
