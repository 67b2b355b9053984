#include "assemble/moment.h"

#include "base/units.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A bare number below this (the year 1973, in seconds) is no date, so it is seconds after the start. */
#define EARLIEST_UNIX_SECONDS INT64_C(100000000)

/* Reads ".25" as a quarter of `unit`, if there is a fraction at all. */
static int64_t take_fraction(const char **text, int64_t unit)
{
    int64_t ns = 0;
    if (**text == '.' && isdigit((unsigned char)(*text)[1])) {
        for (++*text; isdigit((unsigned char)**text); ++*text) {
            unit /= 10;
            ns += (**text - '0') * unit;
        }
    }
    return ns;
}

/* The unit is the one that makes it a date between 1973 and 2116. */
static bool parse_unix(const char *text, int64_t *ns)
{
    char *rest = NULL;
    int64_t whole = isdigit((unsigned char)*text) ? strtoll(text, &rest, 10) : 0;
    for (int64_t unit = RS_SECOND; unit > 0; unit /= 1000) {
        if (whole >= EARLIEST_UNIX_SECONDS * (RS_SECOND / unit) && whole < RS_MAX_TIME / unit) {
            const char *end = rest;
            *ns = whole * unit + take_fraction(&end, unit);
            return *end == '\0';
        }
    }
    return false;
}

static const char *take_time_of_day(const char *text, struct tm *fields)
{
    static const char *const forms[] = {"T%H:%M:%S", " %H:%M:%S", "T%H:%M", " %H:%M"};
    for (size_t i = 0; i < RS_COUNT_OF(forms); i++) {
        struct tm tried = *fields;
        const char *rest = strptime(text, forms[i], &tried);
        if (rest != NULL) {
            *fields = tried;
            return rest;
        }
    }
    return text;
}

static bool parse_zone(const char *text, int64_t *offset_seconds)
{
    struct tm zone = {0};
    text += strspn(text, " ");
    const char *rest = *text == '\0' || strcmp(text, "UTC") == 0 ? "" : strptime(text, "%z", &zone);
    *offset_seconds = zone.tm_gmtoff;
    return rest != NULL && *rest == '\0';
}

static bool parse_iso(const char *text, int64_t *ns)
{
    struct tm fields = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &fields);
    if (rest == NULL) {
        return false;
    }
    rest = take_time_of_day(rest, &fields);
    int64_t fraction_ns = take_fraction(&rest, RS_SECOND);
    int64_t offset_seconds = 0;
    int day = fields.tm_mday;
    int64_t seconds = timegm(&fields);
    if (!parse_zone(rest, &offset_seconds) || fields.tm_mday != day || seconds < 0 ||
        seconds >= RS_MAX_TIME / RS_SECOND) {
        return false;
    }
    *ns = (seconds - offset_seconds) * RS_SECOND + fraction_ns;
    return true;
}

bool rs_moment_parse(const char *text, struct rs_moment *moment, struct rs_error *error)
{
    moment->base = RS_MOMENT_UNIX;
    if (parse_unix(text, &moment->ns) || parse_iso(text, &moment->ns)) {
        return true;
    }
    moment->base = text[0] == '-' ? RS_MOMENT_FROM_END : RS_MOMENT_FROM_START;
    const char *offset = text + (text[0] == '-' || text[0] == '+');
    return (rs_parse_duration(offset, &moment->ns) && moment->ns >= 0 && moment->ns < RS_MAX_TIME) ||
           rs_fail(error, "expected a time such as +30s, -5m, 2025-12-25T03:14:07 or 1766632447, not '%s'", text);
}

int64_t rs_moment_resolve(struct rs_moment moment, struct rs_span span)
{
    if (moment.base == RS_MOMENT_UNIX) {
        return moment.ns;
    }
    if (moment.base == RS_MOMENT_UNSET || rs_span_is_empty(span)) {
        return RS_NO_TIME;
    }
    return moment.base == RS_MOMENT_FROM_START ? span.first_ns + moment.ns : span.last_ns - moment.ns;
}
