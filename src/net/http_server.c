#include "net/http_server.h"

#include "base/alloc.h"

#include <pthread.h>

struct rs_http_server {
    struct MHD_Daemon *daemon;
    struct rs_http_page page;
    struct rs_out url;
    pthread_mutex_t lock; /* guards the two below */
    struct rs_out content;
    bool is_published;
};

static bool start_daemon(struct rs_http_server *server, const char *address, struct rs_error *error);
static void stop_daemon(struct MHD_Daemon *daemon);

struct rs_http_server *rs_http_server_start(const char *address, struct rs_http_page page, struct rs_error *error)
{
    struct rs_http_server *server = rs_alloc(1, sizeof *server);
    *server = (struct rs_http_server){.page = page, .lock = PTHREAD_MUTEX_INITIALIZER};
    rs_put(&server->url, "http://");
    if (!start_daemon(server, address, error)) {
        rs_out_free(&server->url);
        free(server);
        return NULL;
    }
    rs_put(&server->url, page.path);
    rs_out_text(&server->url);
    return server;
}

const char *rs_http_server_url(const struct rs_http_server *server)
{
    return server->url.data;
}

void rs_http_server_publish(struct rs_http_server *server, struct rs_out *content)
{
    pthread_mutex_lock(&server->lock);
    rs_out_free(&server->content);
    server->content = *content;
    server->is_published = true;
    pthread_mutex_unlock(&server->lock);
    *content = (struct rs_out){0};
}

void rs_http_server_stop(struct rs_http_server *server)
{
    stop_daemon(server->daemon);
    rs_out_free(&server->content);
    rs_out_free(&server->url);
    free(server);
}

#if RS_HAS_MICROHTTPD

#include "base/shared_library.h"
#include "net/listening.h"

#include <microhttpd.h>

#define MOST_CONNECTIONS 64U
#define IDLE_SECONDS 30U

#if MHD_VERSION < 0x00097002
typedef int mhd_result;
#else
typedef enum MHD_Result mhd_result;
#endif

#define FUNCTIONS(X)                   \
    X(MHD_start_daemon)                \
    X(MHD_stop_daemon)                 \
    X(MHD_create_response_from_buffer) \
    X(MHD_add_response_header)         \
    X(MHD_queue_response)              \
    X(MHD_destroy_response)

static struct {
    FUNCTIONS(RS_LIBRARY_MEMBER)
} api;

static const struct rs_symbol symbols[] = {FUNCTIONS(RS_LIBRARY_SYMBOL)};
static const struct rs_shared_library library = {
    "serving", "libmicrohttpd", {"libmicrohttpd.so.12"}, symbols, RS_COUNT_OF(symbols)};

static mhd_result respond(struct MHD_Connection *connection, unsigned status, const char *type, const char *body)
{
    struct MHD_Response *response =
        api.MHD_create_response_from_buffer(strlen(body), (void *)body, MHD_RESPMEM_MUST_COPY);
    if (response == NULL) {
        return MHD_NO;
    }
    api.MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    mhd_result result = api.MHD_queue_response(connection, status, response);
    api.MHD_destroy_response(response);
    return result;
}

static mhd_result answer(void *context, struct MHD_Connection *connection, const char *path, const char *method,
                         const char *version RS_UNUSED, const char *upload RS_UNUSED, size_t *upload_size RS_UNUSED,
                         void **state RS_UNUSED)
{
    struct rs_http_server *server = context;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
        return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "text/plain", "only GET is served\n");
    }
    if (strcmp(path, server->page.path) != 0 && strcmp(path, "/") != 0) {
        return respond(connection, MHD_HTTP_NOT_FOUND, "text/plain", "not found\n");
    }
    pthread_mutex_lock(&server->lock);
    mhd_result result = server->is_published
                            ? respond(connection, MHD_HTTP_OK, server->page.content_type, rs_out_text(&server->content))
                            : respond(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "text/plain", "not ready yet\n");
    pthread_mutex_unlock(&server->lock);
    return result;
}

static bool start_daemon(struct rs_http_server *server, const char *address, struct rs_error *error)
{
    int fd = rs_shared_library_load(&library, error) ? rs_listen_on(address, &server->url, error) : -1;
    if (fd < 0) {
        return false;
    }
    server->daemon = api.MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, server,
                                          MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS,
                                          MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    return server->daemon != NULL || rs_fail(error, "cannot serve on %s: libmicrohttpd did not start", address);
}

static void stop_daemon(struct MHD_Daemon *daemon)
{
    api.MHD_stop_daemon(daemon);
}

#else

static bool start_daemon(struct rs_http_server *server RS_UNUSED, const char *address RS_UNUSED, struct rs_error *error)
{
    return rs_fail(error, "this rankscope cannot serve: use --output, or build it again with libmicrohttpd's headers");
}

static void stop_daemon(struct MHD_Daemon *daemon RS_UNUSED)
{
}

#endif
