#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#define HOUR (60 * RS_MINUTE)
#define TIB (1024 * RS_GIB)
/* Leaves room to add a quantity to a Unix time. */
#define LARGEST_QUANTITY 4e18

struct unit {
    const char *name;
    int64_t size;
};

static const struct unit typed_durations[] = {
    {"", RS_SECOND},  {"ns", 1},          {"us", RS_US}, {"ms", RS_MS},    {"s", RS_SECOND},
    {"m", RS_MINUTE}, {"min", RS_MINUTE}, {"h", HOUR},   {"d", 24 * HOUR}, {NULL, 0},
};
static const struct unit typed_sizes[] = {
    {"", 1},         {"B", 1},       {"K", RS_KIB},   {"KB", RS_KIB}, {"KiB", RS_KIB},
    {"M", RS_MIB},   {"MB", RS_MIB}, {"MiB", RS_MIB}, {"G", RS_GIB},  {"GB", RS_GIB},
    {"GiB", RS_GIB}, {"T", TIB},     {"TB", TIB},     {"TiB", TIB},   {NULL, 0},
};
static const struct unit typed_percents[] = {{"", 1}, {"%", 1}, {NULL, 0}};

static const struct unit shown_durations[] = {
    {"ns", 1}, {"us", RS_US}, {"ms", RS_MS}, {"s", RS_SECOND}, {"min", RS_MINUTE}, {"h", HOUR}, {NULL, 0},
};
static const struct unit shown_sizes[] = {
    {"B", 1}, {"KiB", RS_KIB}, {"MiB", RS_MIB}, {"GiB", RS_GIB}, {"TiB", TIB}, {NULL, 0},
};

bool rs_parse_int(const char *text, int64_t *value)
{
    char *end = NULL;
    errno = 0;
    int64_t parsed = strtoll(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (errno != 0 || end == text || *end != '\0') {
        return false;
    }
    *value = parsed;
    return true;
}

static bool parse_quantity(const char *text, const struct unit *units, double *quantity)
{
    double digits = 0;
    double divisor = 1;
    bool any_digit = false;
    bool past_point = false;
    for (; isdigit((unsigned char)*text) || (*text == '.' && !past_point); text++) {
        if (*text == '.') {
            past_point = true;
            continue;
        }
        digits = digits * 10 + (*text - '0');
        divisor *= past_point ? 10 : 1;
        any_digit = true;
    }
    text += strspn(text, " ");
    for (; any_digit && units->name != NULL; units++) {
        if (strcasecmp(text, units->name) == 0) {
            *quantity = digits * (double)units->size / divisor;
            return *quantity < LARGEST_QUANTITY;
        }
    }
    return false;
}

static bool parse_whole(const char *text, const struct unit *units, int64_t *whole)
{
    double quantity = 0;
    if (!parse_quantity(text, units, &quantity)) {
        return false;
    }
    *whole = (int64_t)quantity;
    return true;
}

bool rs_parse_duration(const char *text, int64_t *ns)
{
    return parse_whole(text, typed_durations, ns);
}

bool rs_parse_size(const char *text, int64_t *bytes)
{
    return parse_whole(text, typed_sizes, bytes);
}

bool rs_parse_percent(const char *text, double *fraction)
{
    double percent = 0;
    if (!parse_quantity(text, typed_percents, &percent)) {
        return false;
    }
    *fraction = percent / RS_PERCENT;
    return true;
}

/* Three significant digits of the largest unit that fits. */
static struct rs_shown show(int64_t quantity, const struct unit *unit)
{
    double size = quantity < 0 ? -(double)quantity : (double)quantity;
    while (unit[1].name != NULL && size >= (double)unit[1].size) {
        unit++;
    }
    size /= (double)unit->size;
    int decimals = quantity % unit->size == 0 ? 0 : (size < 9.995) + (size < 99.95);
    struct rs_shown shown;
    snprintf(shown.text, sizeof shown.text, "%.*f %s", decimals, quantity < 0 ? -size : size, unit->name);
    return shown;
}

struct rs_shown rs_show_duration(int64_t ns)
{
    return show(ns, shown_durations);
}

struct rs_shown rs_show_bytes(int64_t bytes)
{
    return show(bytes, shown_sizes);
}

struct rs_shown rs_show_count(int64_t count)
{
    char digits[sizeof "-9223372036854775808"];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    struct rs_shown shown = {0};
    char *to = shown.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && digits[i - 1] != '-' && (length - i) % 3 == 0) {
            *to++ = ',';
        }
        *to++ = digits[i];
    }
    return shown;
}

struct rs_shown rs_show_time(int64_t unix_ns)
{
    time_t seconds = unix_ns / RS_SECOND;
    struct tm parts;
    struct rs_shown shown;
    if (unix_ns < RS_FIRST_DATE_NS) {
        snprintf(shown.text, sizeof shown.text, "%lld s on the trace's clock", (long long)seconds);
        return shown;
    }
    strftime(shown.text, sizeof shown.text, "%Y-%m-%d %H:%M:%S UTC", gmtime_r(&seconds, &parts));
    return shown;
}
