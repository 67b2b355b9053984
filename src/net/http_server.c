#include "net/http_server.h"

#include "base/alloc.h"

struct rs_http_server {
    struct MHD_Daemon *daemon;
    struct rs_http_route route;
    struct rs_out url;
    struct rs_page page;
};

static bool start_daemon(struct rs_http_server *server, const char *address, struct rs_error *error);
static void stop_daemon(struct MHD_Daemon *daemon);

struct rs_http_server *rs_http_server_start(const char *address, struct rs_http_route route, struct rs_error *error)
{
    struct rs_http_server *server = rs_alloc(1, sizeof *server);
    *server = (struct rs_http_server){.route = route, .page.lock = PTHREAD_MUTEX_INITIALIZER};
    rs_put(&server->url, "http://");
    if (!start_daemon(server, address, error)) {
        rs_out_free(&server->url);
        free(server);
        return NULL;
    }
    rs_put(&server->url, route.path);
    rs_out_text(&server->url);
    return server;
}

const char *rs_http_server_url(const struct rs_http_server *server)
{
    return server->url.data;
}

void rs_http_server_publish(struct rs_http_server *server, struct rs_out bodies[RS_ENCODINGS])
{
    rs_page_publish(&server->page, bodies);
}

void rs_http_server_stop(struct rs_http_server *server)
{
    stop_daemon(server->daemon);
    rs_page_free(&server->page);
    rs_out_free(&server->url);
    free(server);
}

#if RS_HAS_MICROHTTPD

#include "base/shared_library.h"
#include "net/listening.h"

#include <microhttpd.h>

/* Well under the usual limit of 1,024 descriptors, since reading the traces needs some too. */
#define MOST_CONNECTIONS 512U
#define IDLE_SECONDS 30U
#define SENT_AT_ONCE (16 * RS_KIB)

#if MHD_VERSION < 0x00097002
typedef int mhd_result;
#else
typedef enum MHD_Result mhd_result;
#endif

#define FUNCTIONS(X)                     \
    X(MHD_start_daemon)                  \
    X(MHD_stop_daemon)                   \
    X(MHD_create_response_from_buffer)   \
    X(MHD_create_response_from_callback) \
    X(MHD_lookup_connection_value)       \
    X(MHD_add_response_header)           \
    X(MHD_queue_response)                \
    X(MHD_destroy_response)

static struct {
    FUNCTIONS(RS_LIBRARY_MEMBER)
} api;

static const struct rs_symbol symbols[] = {FUNCTIONS(RS_LIBRARY_SYMBOL)};
static const struct rs_shared_library library = {
    "serving", "libmicrohttpd", {"libmicrohttpd.so.12"}, symbols, RS_COUNT_OF(symbols)};

/* Takes the response, which is NULL if memory ran out. */
static mhd_result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                          struct MHD_Response *response)
{
    if (response == NULL) {
        return MHD_NO;
    }
    api.MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    mhd_result result = api.MHD_queue_response(connection, status, response);
    api.MHD_destroy_response(response);
    return result;
}

static mhd_result refuse(struct MHD_Connection *connection, unsigned status, const char *reason)
{
    return respond(connection, status, "text/plain",
                   api.MHD_create_response_from_buffer(strlen(reason), (void *)reason, MHD_RESPMEM_PERSISTENT));
}

/* A weight of zero, as in "gzip;q=0", refuses it. */
static bool accepts_gzip(struct MHD_Connection *connection)
{
    const char *list = api.MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_ACCEPT_ENCODING);
    const char *item = list != NULL ? strcasestr(list, "gzip") : NULL;
    const char *weight = item != NULL ? strpbrk(item, "=,") : NULL;
    return item != NULL && (weight == NULL || *weight == ',' || strtod(weight + 1, NULL) > 0);
}

static ssize_t read_page(void *reader, uint64_t offset, char *into, size_t most)
{
    ssize_t length = rs_page_read(reader, offset, into, most);
    return length >= 0 ? length : MHD_CONTENT_READER_END_WITH_ERROR;
}

static void close_page(void *reader)
{
    rs_page_close(reader);
    free(reader);
}

static mhd_result send_page(struct rs_http_server *server, struct MHD_Connection *connection)
{
    struct rs_page_reader *reader = malloc(sizeof *reader);
    if (reader == NULL) {
        return MHD_NO;
    }
    *reader = (struct rs_page_reader){&server->page, accepts_gzip(connection) ? RS_ENCODING_GZIP : RS_ENCODING_PLAIN};
    if (!rs_page_open(reader)) {
        free(reader);
        return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "not ready yet\n");
    }
    struct MHD_Response *response =
        api.MHD_create_response_from_callback(reader->length, SENT_AT_ONCE, read_page, reader, close_page);
    if (response == NULL) {
        close_page(reader);
        return MHD_NO;
    }
    api.MHD_add_response_header(response, MHD_HTTP_HEADER_VARY, MHD_HTTP_HEADER_ACCEPT_ENCODING);
    if (reader->encoding == RS_ENCODING_GZIP) {
        api.MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_ENCODING, "gzip");
    }
    return respond(connection, MHD_HTTP_OK, server->route.content_type, response);
}

static mhd_result answer(void *context, struct MHD_Connection *connection, const char *path, const char *method,
                         const char *version RS_UNUSED, const char *upload RS_UNUSED, size_t *upload_size RS_UNUSED,
                         void **state RS_UNUSED)
{
    struct rs_http_server *server = context;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served\n");
    }
    if (strcmp(path, server->route.path) != 0 && strcmp(path, "/") != 0) {
        return refuse(connection, MHD_HTTP_NOT_FOUND, "not found\n");
    }
    return send_page(server, connection);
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
