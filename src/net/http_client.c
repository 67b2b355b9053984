#include "net/http_client.h"

#if RS_HAS_CURL

#include "base/alloc.h"
#include "base/environment.h"
#include "base/shared_library.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#undef curl_easy_setopt
#undef curl_easy_getinfo

#define CONNECT_SECONDS 10L
/* A query across a fleet may think for long before it answers. */
#define SILENT_SECONDS 600L
#define LARGEST_RESPONSE ((size_t)(2 * RS_GIB))

#define FUNCTIONS(X)      \
    X(curl_easy_init)     \
    X(curl_easy_cleanup)  \
    X(curl_easy_setopt)   \
    X(curl_easy_getinfo)  \
    X(curl_easy_perform)  \
    X(curl_easy_strerror) \
    X(curl_slist_append)  \
    X(curl_slist_free_all)

static struct {
    FUNCTIONS(RS_LIBRARY_MEMBER)
} api;

static const struct rs_symbol symbols[] = {FUNCTIONS(RS_LIBRARY_SYMBOL)};
static const struct rs_shared_library library = {
    "talking to ClickHouse", "libcurl", {"libcurl.so.4", "libcurl-gnutls.so.4"}, symbols, RS_COUNT_OF(symbols)};

struct rs_http_client {
    CURL *curl;
    char cause[CURL_ERROR_SIZE];
};

static size_t collect(char *bytes, size_t size, size_t count, void *context)
{
    struct rs_out *body = context;
    rs_put_bytes(body, bytes, size * count);
    return body->error == 0 && body->length <= LARGEST_RESPONSE ? size * count : 0;
}

struct rs_http_client *rs_http_client_new(const char *user, const char *password, struct rs_error *error)
{
    if (!rs_shared_library_load(&library, error)) {
        return NULL;
    }
    CURL *curl = api.curl_easy_init();
    if (curl == NULL) {
        rs_fail(error, "libcurl could not be started");
        return NULL;
    }
    struct rs_http_client *client = rs_alloc(1, sizeof *client);
    client->curl = curl;
    api.curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->cause);
    api.curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    api.curl_easy_setopt(curl, CURLOPT_USERAGENT, "rankscope/" RS_VERSION);
    api.curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    api.curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    api.curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, SILENT_SECONDS);
    api.curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    api.curl_easy_setopt(curl, CURLOPT_MAXCONNECTS, 1L);
    if (user != NULL) {
        api.curl_easy_setopt(curl, CURLOPT_USERNAME, user);
        api.curl_easy_setopt(curl, CURLOPT_PASSWORD, password != NULL ? password : "");
    }
    const char *authorities = rs_variable("SSL_CERT_FILE");
    if (authorities != NULL) {
        api.curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
    }
    return client;
}

void rs_http_client_free(struct rs_http_client *client)
{
    if (client != NULL) {
        api.curl_easy_cleanup(client->curl);
        free(client);
    }
}

static bool may_recover(CURLcode code)
{
    return code != CURLE_URL_MALFORMAT && code != CURLE_UNSUPPORTED_PROTOCOL && code != CURLE_WRITE_ERROR &&
           code != CURLE_PEER_FAILED_VERIFICATION && code != CURLE_SSL_CACERT_BADFILE;
}

static CURLcode perform(CURL *curl, const struct rs_http_request *request)
{
    struct curl_slist *headers = api.curl_slist_append(NULL, "Content-Type: application/octet-stream");
    headers = api.curl_slist_append(headers, "Expect:");
    if (request->is_upload) {
        headers = api.curl_slist_append(headers, "Content-Encoding: gzip");
    }
    api.curl_easy_setopt(curl, CURLOPT_URL, request->url);
    api.curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    api.curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->length);
    api.curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body);
    /* libcurl silently repeats a request when a reused connection breaks, and an upload must not count twice. */
    api.curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, (long)request->is_upload);
    CURLcode code = api.curl_easy_perform(curl);
    api.curl_slist_free_all(headers);
    return code;
}

bool rs_http_post(struct rs_http_client *client, const struct rs_http_request *request,
                  struct rs_http_response *response, struct rs_error *error)
{
    client->cause[0] = '\0';
    response->body.length = 0;
    api.curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, &response->body);
    CURLcode code = perform(client->curl, request);
    api.curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &response->status);
    response->may_recover = may_recover(code);
    return code == CURLE_OK ||
           rs_fail(error, "%s", client->cause[0] != '\0' ? client->cause : api.curl_easy_strerror(code));
}

#else

struct rs_http_client *rs_http_client_new(const char *user RS_UNUSED, const char *password RS_UNUSED,
                                          struct rs_error *error)
{
    rs_fail(error, "this rankscope cannot talk to ClickHouse: build it again with libcurl's headers installed");
    return NULL;
}

void rs_http_client_free(struct rs_http_client *client RS_UNUSED)
{
}

bool rs_http_post(struct rs_http_client *client RS_UNUSED, const struct rs_http_request *request RS_UNUSED,
                  struct rs_http_response *response RS_UNUSED, struct rs_error *error)
{
    return rs_fail(error, "this rankscope was built without libcurl");
}

#endif
