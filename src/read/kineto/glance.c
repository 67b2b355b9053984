#include "read/kineto/glance.h"

#define TAKE_KEY(text, key) \
    (RS_TAKE(text, ", \"" key "\": ") || (RS_TAKE(text, ",") && RS_TAKE_SPACED(text, "\"" key "\":")))
#define CORRELATION_KEY "\"correlation\":"
/* Enough for Unix time in microseconds. */
#define MAX_DIGITS 16

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static inline bool take_whole(const char **text, int64_t *value)
{
    const char *first = rs_json_after_space(*text);
    const char *at = first;
    for (*value = 0; is_digit(*at) && at < first + MAX_DIGITS; at++) {
        *value = *value * 10 + (*at - '0');
    }
    *text = at;
    return at > first;
}

/* Microseconds with up to three decimals. */
static inline bool take_time(const char **text, int64_t *ns)
{
    if (!take_whole(text, ns) || __builtin_mul_overflow(*ns, RS_US, ns) || *ns >= RS_MAX_TIME) {
        return false;
    }
    if (RS_TAKE(text, ".")) {
        for (int64_t unit = RS_US / 10; unit > 0 && is_digit(**text); unit /= 10) {
            *ns += unit * (*(*text)++ - '0');
        }
    }
    return true;
}

static bool take_correlation(const char *text, const char *end, int64_t *correlation)
{
    text = memmem(text, (size_t)(end - text), CORRELATION_KEY, strlen(CORRELATION_KEY));
    return text != NULL && RS_TAKE(&text, CORRELATION_KEY) && take_whole(&text, correlation) &&
           strchr(",} \r\n", *text) != NULL;
}

bool rs_kineto_read_head(const char *name, const char *end, enum rs_kineto_category category,
                         struct rs_kineto_texts *texts, struct rs_kineto_event *event)
{
    const char *name_end = rs_json_find_special(name);
    const char *text = name_end;
    *event = rs_kineto_blank_event;
    bool is_usual = RS_TAKE(&text, "\"") && TAKE_KEY(&text, "pid") && take_whole(&text, &event->pid.value) &&
                    TAKE_KEY(&text, "tid") && take_whole(&text, &event->tid) && TAKE_KEY(&text, "ts") &&
                    take_time(&text, &event->start_ns) && TAKE_KEY(&text, "dur") &&
                    take_time(&text, &event->duration_ns) && TAKE_KEY(&text, "args");
    if (!is_usual || (category == RS_KINETO_RUNTIME && !take_correlation(text, end, &event->correlation))) {
        return false;
    }
    event->phase = 'X';
    event->category = category;
    texts->name.length = 0;
    rs_put_bytes(&texts->name, name, (size_t)(name_end - name));
    event->name = rs_out_text(&texts->name);
    return true;
}
