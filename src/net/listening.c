#include "net/listening.h"

#include "base/alloc.h"
#include "base/units.h"

#include <netdb.h>
#include <unistd.h>

static struct addrinfo *resolve(const char *address, struct rs_error *error)
{
    const char *colon = strrchr(address, ':');
    const char *port = colon != NULL ? colon + 1 : address;
    int64_t number = 0;
    if (!rs_parse_int(port, &number) || number < 0 || number > UINT16_MAX) {
        rs_fail(error, "cannot listen on '%s': expected PORT or HOST:PORT, such as 9464 or 0.0.0.0:9464", address);
        return NULL;
    }
    int length = colon != NULL ? (int)(colon - address) : 0;
    int brackets = length > 2 && address[0] == '[' && address[length - 1] == ']';
    char *host = length > 0 ? rs_format("%.*s", length - 2 * brackets, address + brackets) : rs_format("127.0.0.1");
    struct addrinfo *found = NULL;
    int failure = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    free(host);
    if (failure != 0) {
        rs_fail(error, "cannot listen on %s: %s", address, gai_strerror(failure));
    }
    return found;
}

static void put_bound_address(struct rs_out *out, int fd)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getsockname(fd, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    rs_printf(out, bound.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

int rs_listen_on(const char *address, struct rs_out *bound, struct rs_error *error)
{
    struct addrinfo *found = resolve(address, error);
    if (found == NULL) {
        return -1;
    }
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool listens = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0;
    if (listens) {
        put_bound_address(bound, fd);
    } else {
        rs_fail_errno(error, "cannot listen on %s", address);
    }
    if (!listens && fd >= 0) {
        close(fd);
    }
    freeaddrinfo(found);
    return listens ? fd : -1;
}
