/* Serves one page, from a thread of its own, so that a slow client never holds up the page's making. */
#pragma once

#include "net/page.h"

struct rs_http_server;

struct rs_http_route {
    const char *path;
    const char *content_type;
};

/* `address` is PORT, which is on loopback, HOST:PORT or [IPV6]:PORT. Port 0 is any free one. NULL on failure. */
struct rs_http_server *rs_http_server_start(const char *address, struct rs_http_route route, struct rs_error *error);
/* The page's URL. */
const char *rs_http_server_url(const struct rs_http_server *server);
/* Takes the bodies and leaves them empty. Until the first call the answer is 503. */
void rs_http_server_publish(struct rs_http_server *server, struct rs_out bodies[RS_ENCODINGS]);
void rs_http_server_stop(struct rs_http_server *server);
