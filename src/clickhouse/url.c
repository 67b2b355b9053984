#include "clickhouse/url.h"

#include "base/alloc.h"
#include "base/intern.h"
#include "base/out.h"
#include "base/text.h"

#include <ctype.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define SCHEME_END "://"
#define DEFAULT_DATABASE "rankscope"
#define EXPECTED "expected a URL such as http://HOST:8123/DATABASE"

bool rs_is_url(const char *text)
{
    size_t scheme = strspn(text, LETTERS "+");
    return scheme > 0 && rs_starts_with(text + scheme, SCHEME_END);
}

/* Undoes %XX. A plus stays a plus, as "since=+30s" needs. */
static const char *decode(const char *text, size_t length)
{
    struct rs_out plain = {0};
    for (size_t i = 0; i < length; i++) {
        bool is_escape = text[i] == '%' && i + 2 < length && isxdigit((unsigned char)text[i + 1]) &&
                         isxdigit((unsigned char)text[i + 2]);
        if (is_escape) {
            rs_put_char(&plain, (char)strtol((char[]){text[i + 1], text[i + 2], '\0'}, NULL, 16));
            i += 2;
        } else {
            rs_put_char(&plain, text[i]);
        }
    }
    return rs_intern_out(&plain);
}

static void parse_credentials(const char *text, size_t length, struct rs_ch_url *url)
{
    const char *colon = memchr(text, ':', length);
    url->user = decode(text, colon != NULL ? (size_t)(colon - text) : length);
    url->password = colon != NULL ? decode(colon + 1, text + length - colon - 1) : NULL;
}

static bool is_host_and_port(const char *text, size_t length)
{
    size_t host = text[0] == '[' ? strspn(text, "[]:." DIGITS "abcdefABCDEF") : strspn(text, LETTERS DIGITS "-._");
    size_t port = text[host] == ':' ? 1 + strspn(text + host + 1, DIGITS) : 0;
    return host > 0 && host + port == length;
}

static bool parse_parameter(const char *text, size_t length, struct rs_ch_url *url, struct rs_error *error)
{
    const struct {
        const char *prefix;
        const char **value;
    } known[] = {{"job=", &url->job},   {"since=", &url->since},       {"until=", &url->until},
                 {"user=", &url->user}, {"password=", &url->password}, {"database=", &url->database}};
    for (size_t i = 0; i < RS_COUNT_OF(known); i++) {
        if (rs_starts_with(text, known[i].prefix)) {
            size_t skipped = strlen(known[i].prefix);
            *known[i].value = decode(text + skipped, length - skipped);
            return true;
        }
    }
    return rs_fail(error, "the URL has an unknown parameter: expected job=, since= or until=");
}

static bool parse_rest(const char *rest, struct rs_ch_url *url, struct rs_error *error)
{
    rest += strspn(rest, "/");
    size_t length = strcspn(rest, "/?");
    url->database = length > 0 ? decode(rest, length) : DEFAULT_DATABASE;
    rest += length + strspn(rest + length, "/");
    if (*rest != '\0' && *rest != '?') {
        return rs_fail(error, "the URL's path must be a database's name and no more; give a job as ?job=ID");
    }
    for (; *rest != '\0'; rest += length) {
        length = strcspn(++rest, "&");
        if (length > 0 && !parse_parameter(rest, length, url, error)) {
            return false;
        }
    }
    return (url->database[0] != '\0' && url->database[strspn(url->database, LETTERS DIGITS "_")] == '\0') ||
           rs_fail(error, "the database's name in the URL may have only letters, digits and '_'");
}

bool rs_ch_url_parse(const char *text, struct rs_ch_url *url, struct rs_error *error)
{
    *url = (struct rs_ch_url){0};
    if (!rs_starts_with(text, "http" SCHEME_END) && !rs_starts_with(text, "https" SCHEME_END)) {
        return rs_fail(error, EXPECTED ", or https://");
    }
    const char *authority = strstr(text, SCHEME_END) + strlen(SCHEME_END);
    const char *rest = authority + strcspn(authority, "/?");
    /* A password with a slash in it would otherwise be shown as a host and a database. */
    if (strchr(rest, '@') != NULL) {
        return rs_fail(error, "the URL is ambiguous: write '/' and '?' in a password as %%2F and %%3F, and '@' "
                              "elsewhere as %%40");
    }
    const char *at_sign = memrchr(authority, '@', rest - authority);
    const char *host = at_sign != NULL ? at_sign + 1 : authority;
    if (at_sign != NULL) {
        parse_credentials(authority, at_sign - authority, url);
    }
    if (!is_host_and_port(host, rest - host)) {
        return rs_fail(error, "the URL's host or port is not valid: " EXPECTED);
    }
    if (!parse_rest(rest, url, error)) {
        return false;
    }
    url->server = rs_intern_format("%.*s%.*s", (int)(authority - text), text, (int)(rest - host), host);
    url->shown = rs_intern_format("%s/%s", url->server, url->database);
    return true;
}
