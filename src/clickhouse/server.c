#include "clickhouse/server.h"

#include "base/alloc.h"
#include "base/environment.h"
#include "base/intern.h"
#include "base/text.h"
#include "read/input.h"

#define LONGEST_PASSWORD 4096
#define SHOWN_BYTES 400
#define CODE_PREFIX "Code: "
#define EXCEPTION_PREFIX "DB::Exception: "

enum {
    HTTP_OK = 200,
    HTTP_UNAUTHORIZED = 401,
    HTTP_TOO_MANY_REQUESTS = 429,
    HTTP_BAD_GATEWAY = 502,
    HTTP_GATEWAY_TIMEOUT = 504,
};

/* ClickHouse's numbers for the errors that need telling apart. */
static const long refused_logins[] = {192 /* unknown user */, 193 /* wrong password */, 194 /* none given */,
                                      516 /* authentication failed */};
static const long missing_tables[] = {16 /* no such column */, 60 /* unknown table */, 81 /* unknown database */};
static const long passing_troubles[] = {
    3,    /* unexpected end of file */
    32,   /* read after the end */
    33,   /* cannot read all data */
    95,   /* cannot read from a socket */
    96,   /* cannot write to a socket */
    159,  /* timeout */
    202,  /* too many queries */
    209,  /* socket timeout */
    210,  /* network error */
    216,  /* a query with this id is running */
    236,  /* aborted */
    241,  /* out of memory */
    242,  /* the table is read-only */
    243,  /* out of disk */
    252,  /* too many parts */
    279,  /* all connections failed */
    319,  /* the insert's status is unknown */
    394,  /* cancelled */
    519,  /* no shard is available */
    999,  /* keeper error */
    1000, /* an error of its socket library */
};

#define IS_AMONG(code, codes) is_among(code, codes, RS_COUNT_OF(codes))

static bool is_among(long code, const long *codes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (codes[i] == code) {
            return true;
        }
    }
    return false;
}

/* The first line that is not empty. */
static bool read_password(const char *path, const char **password, struct rs_error *error)
{
    struct rs_input *input = rs_input_open(path, error);
    if (input == NULL) {
        return rs_fail(error, "CLICKHOUSE_PASSWORD_FILE: %s", error->message);
    }
    size_t length = 0;
    const char *text = rs_input_head(input, &length);
    text += strspn(text, "\r\n");
    *password = rs_intern_bytes(text, strcspn(text, "\r\n"));
    rs_input_close(input);
    return length <= LONGEST_PASSWORD ||
           rs_fail(error, "CLICKHOUSE_PASSWORD_FILE: %s is too long for a password", path);
}

bool rs_ch_open(struct rs_ch_server *server, const struct rs_ch_url *url, struct rs_error *error)
{
    *server = (struct rs_ch_server){.url = *url};
    const char *user = url->user != NULL ? url->user : rs_variable("CLICKHOUSE_USER");
    const char *password = url->password != NULL ? url->password : rs_variable("CLICKHOUSE_PASSWORD");
    const char *file = rs_variable("CLICKHOUSE_PASSWORD_FILE");
    if (password == NULL && file != NULL && !read_password(file, &password, error)) {
        return false;
    }
    server->client = rs_http_client_new(user == NULL && password != NULL ? "default" : user, password, error);
    return server->client != NULL;
}

void rs_ch_close(struct rs_ch_server *server)
{
    rs_http_client_free(server->client);
    rs_out_free(&server->response.body);
    rs_map_free(&server->columns);
}

bool rs_ch_has_column(const struct rs_ch_server *server, const char *table, const char *column)
{
    struct rs_key key = {(uintptr_t)rs_intern(table), (uintptr_t)rs_intern(column)};
    return rs_map_find(&server->columns, key) != NULL;
}

static bool explain_exception(struct rs_ch_server *server, const char *text, struct rs_error *error)
{
    long code = strtol(text + strlen(CODE_PREFIX), NULL, 10);
    /* This limit shares its code with "too many parts", but no wait lifts it. */
    server->may_recover = IS_AMONG(code, passing_troubles) && strstr(text, "Too many partitions") == NULL;
    if (IS_AMONG(code, refused_logins) || server->response.status == HTTP_UNAUTHORIZED) {
        return rs_fail(error,
                       "%s: the user or password is wrong; set CLICKHOUSE_USER, and CLICKHOUSE_PASSWORD or "
                       "CLICKHOUSE_PASSWORD_FILE",
                       server->url.shown);
    }
    const char *words = strstr(text, EXCEPTION_PREFIX);
    words = words != NULL ? words + strlen(EXCEPTION_PREFIX) : text;
    const char *noise = strstr(words, ", e.what()");
    size_t length = RS_MIN(noise != NULL ? (size_t)(noise - words) : SIZE_MAX, strcspn(words, "\n"));
    const char *advice =
        IS_AMONG(code, missing_tables) ? "; `rankscope ship` must create the schema on every shard" : "";
    return rs_fail(error, "%s: %.*s (ClickHouse error %ld)%s", server->url.shown, (int)RS_MIN(length, SHOWN_BYTES),
                   words, code, advice);
}

static bool explain_refusal(struct rs_ch_server *server, struct rs_error *error)
{
    long status = server->response.status;
    const char *text = rs_out_text(&server->response.body);
    const char *exception = strstr(text, CODE_PREFIX);
    if (exception != NULL) {
        return explain_exception(server, exception, error);
    }
    server->may_recover =
        status == HTTP_TOO_MANY_REQUESTS || (status >= HTTP_BAD_GATEWAY && status <= HTTP_GATEWAY_TIMEOUT);
    return rs_fail(error, "%s: HTTP status %ld; is that ClickHouse's HTTP port, usually 8123 or 8443?",
                   server->url.shown, status);
}

static bool post(struct rs_ch_server *server, const char *parameters, struct rs_http_request request,
                 struct rs_error *error)
{
    /* Without the waiting, an error in mid-answer would come after a status of success. */
    char *url = rs_format("%s/?wait_end_of_query=1&query_id=%s%s", server->url.server,
                          server->query_id != NULL ? server->query_id : "", parameters);
    request.url = url;
    bool answered = rs_http_post(server->client, &request, &server->response, error);
    free(url);
    server->may_recover = !answered && server->response.may_recover;
    if (!answered) {
        return rs_fail(error, "cannot reach ClickHouse at %s: %s", server->url.shown, error->message);
    }
    return server->response.status == HTTP_OK || explain_refusal(server, error);
}

bool rs_ch_execute(struct rs_ch_server *server, struct rs_out *sql, struct rs_error *error)
{
    bool done = post(server, "", (struct rs_http_request){.body = sql->data, .length = sql->length}, error);
    rs_out_free(sql);
    return done;
}

bool rs_ch_select(struct rs_ch_server *server, struct rs_out *sql, struct rs_ch_rows *rows, struct rs_error *error)
{
    rs_put(sql, " FORMAT RowBinary");
    bool done = rs_ch_execute(server, sql, error);
    const char *bytes = rs_out_text(&server->response.body);
    *rows = (struct rs_ch_rows){bytes, bytes + (done ? server->response.body.length : 0)};
    return done;
}

bool rs_ch_rows_were_whole(struct rs_ch_server *server, const struct rs_ch_rows *rows, struct rs_error *error)
{
    return !rows->broken || rs_fail(error,
                                    "%s: the answer is not what ClickHouse gives on rankscope's schema; is that "
                                    "its HTTP port, usually 8123 or 8443?",
                                    server->url.shown);
}

bool rs_ch_insert_gzip(struct rs_ch_server *server, const char *table, const struct rs_out *native,
                       struct rs_error *error)
{
    char *parameters = rs_format("&insert_distributed_sync=1&query=INSERT+INTO+%%60%s%%60.%s+FORMAT+Native",
                                 server->url.database, table);
    struct rs_http_request request = {.body = native->data, .length = native->length, .is_upload = true};
    bool done = post(server, parameters, request, error);
    free(parameters);
    return done;
}

void rs_ch_put_literal(struct rs_out *sql, const char *text)
{
    rs_put_char(sql, '\'');
    for (; *text != '\0'; text++) {
        if (*text == '\'' || *text == '\\' || *text < ' ' || *text > '~') {
            rs_printf(sql, "\\x%02X", (unsigned char)*text);
        } else {
            rs_put_char(sql, *text);
        }
    }
    rs_put_char(sql, '\'');
}
