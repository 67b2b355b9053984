#include "base/credentials.h"

#include "base/alloc.h"
#include "base/text.h"

#define SCHEME_END "://"
#define PASSWORD_KEY "password="

/* Takes a URL from after its scheme. */
static void put_url(struct rs_out *out, const char *at, const char *end)
{
    const char *at_sign = memrchr(at, '@', end - at);
    const char *password = memmem(at, end - at, PASSWORD_KEY, strlen(PASSWORD_KEY));
    end = password != NULL ? password + strlen(PASSWORD_KEY) : end;
    at = at_sign != NULL ? RS_MIN(at_sign + 1, end) : at;
    rs_put_bytes(out, at, end - at);
    rs_put(out, password != NULL ? "..." : "");
}

char *rs_without_credentials(const char *text)
{
    struct rs_out out = {0};
    for (const char *url; (url = strstr(text, SCHEME_END)) != NULL;) {
        url += strlen(SCHEME_END);
        rs_put_bytes(&out, text, url - text);
        text = url + strcspn(url, " \n");
        put_url(&out, url, text);
    }
    char *copy = rs_format("%s%s", rs_out_text(&out), text);
    rs_out_free(&out);
    return copy;
}
