/* http[s]://[USER:PASSWORD@]HOST[:PORT][/DATABASE][?job=ID&since=TIME&until=TIME], taken apart. */
#pragma once

#include "base/error.h"

/* The strings are interned. Those that the URL does not give are NULL. */
struct rs_ch_url {
    const char *server; /* scheme, host and port */
    const char *database;
    const char *shown; /* for messages: the two above, and never a credential */
    const char *user;
    const char *password;
    const char *job;
    const char *since;
    const char *until;
};

/* Whether an operand is meant as a URL, of any scheme, and so must not be echoed as a path would be. */
bool rs_is_url(const char *text);
/* A failure repeats nothing of the text. */
bool rs_ch_url_parse(const char *text, struct rs_ch_url *url, struct rs_error *error);
