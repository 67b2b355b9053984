/* POST over HTTP or HTTPS. It follows no redirect. */
#pragma once

#include "base/out.h"

struct rs_http_client;

struct rs_http_request {
    const char *url;
    const void *body;
    size_t length;
    bool is_upload; /* the body is gzip, and is sent once at most */
};

struct rs_http_response {
    long status;      /* 0 if none came */
    bool may_recover; /* after a failure: whether it is of a kind that passes */
    struct rs_out body;
};

/* NULL on failure. `user` may be NULL. SSL_CERT_FILE names the authorities to trust, if not the system's. */
struct rs_http_client *rs_http_client_new(const char *user, const char *password, struct rs_error *error);
void rs_http_client_free(struct rs_http_client *client);
/* Fails unless a whole response comes, whatever its status. It replaces the response's earlier body. */
bool rs_http_post(struct rs_http_client *client, const struct rs_http_request *request,
                  struct rs_http_response *response, struct rs_error *error);
