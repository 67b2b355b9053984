/* Serves one page, from a thread of its own, so that a slow client never holds up the page's making. */
#pragma once

#include "base/out.h"

struct rs_http_server;

struct rs_http_page {
    const char *path;
    const char *content_type;
};

/* `address` is PORT, which is on loopback, HOST:PORT or [IPV6]:PORT. Port 0 is any free one. NULL on failure. */
struct rs_http_server *rs_http_server_start(const char *address, struct rs_http_page page, struct rs_error *error);
/* The page's URL. */
const char *rs_http_server_url(const struct rs_http_server *server);
/* Takes the content and leaves `content` empty. Until the first call the answer is 503. */
void rs_http_server_publish(struct rs_http_server *server, struct rs_out *content);
void rs_http_server_stop(struct rs_http_server *server);
