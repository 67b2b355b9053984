/* Quantities as people type and read them. Parsing ignores the locale. */
#pragma once

#include "base/common.h"

bool rs_parse_int(const char *text, int64_t *value);
/* "250ms", "1.5s", "10m", "2h", "7d"; a bare number is seconds. */
bool rs_parse_duration(const char *text, int64_t *ns);
/* "4096", "64K", "1.5GiB"; the multiples are binary. */
bool rs_parse_size(const char *text, int64_t *bytes);
/* "3" or "3%" gives 0.03. */
bool rs_parse_percent(const char *text, double *fraction);

/* The year 2000. An earlier time is no date: it counts from a boot, or from the start of a trace. */
#define RS_FIRST_DATE_NS (946684800 * RS_SECOND)

/* Returned by value, so that printf("%s", rs_show_bytes(n).text) needs no buffer. */
struct rs_shown {
    char text[40];
};

struct rs_shown rs_show_duration(int64_t ns);  /* "80.3 ms" */
struct rs_shown rs_show_bytes(int64_t bytes);  /* "4 MiB" */
struct rs_shown rs_show_count(int64_t count);  /* "16,384" */
struct rs_shown rs_show_time(int64_t unix_ns); /* "2025-12-25 03:14:07 UTC" */
