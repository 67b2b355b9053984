/*
 * Quick looks at an event that is laid out as Kineto writes it: phase, category, name, process, thread, time, duration,
 * arguments. Nearly all of a trace is of no interest, and most of the rest only for its times. Each takes text that the
 * scanner has previewed, which is padded, so reading past its end is safe.
 */
#pragma once

#include "read/kineto/event.h"

#define RS_TAKE(text, literal) rs_take(text, literal, sizeof(literal) - 1)
#define RS_TAKE_SPACED(text, literal) rs_take_spaced(text, literal, sizeof(literal) - 1)
/* From the closing quote of one string to just inside the next member's, trying Kineto's own spacing first. */
#define RS_TAKE_NEXT_TEXT(text, key)         \
    (RS_TAKE(text, "\", \"" key "\": \"") || \
     (RS_TAKE(text, "\",") && RS_TAKE_SPACED(text, "\"" key "\":") && RS_TAKE_SPACED(text, "\"")))

/* Passes the literal if it is there. */
static inline bool rs_take(const char **text, const char *literal, size_t length)
{
    if (memcmp(*text, literal, length) != 0) {
        return false;
    }
    *text += length;
    return true;
}

static inline bool rs_take_spaced(const char **text, const char *literal, size_t length)
{
    *text = rs_json_after_space(*text);
    return rs_take(text, literal, length);
}

enum rs_kineto_glance {
    RS_KINETO_DULL,    /* a flow, an instant or the like */
    RS_KINETO_NAMED,   /* it has a duration, and `text` has moved to its name */
    RS_KINETO_UNUSUAL, /* it must be read in full */
};

static inline enum rs_kineto_glance rs_kineto_glance(const char **text, enum rs_kineto_category *category)
{
    if (!RS_TAKE(text, "{") || !RS_TAKE_SPACED(text, "\"ph\":") ||
        !(RS_TAKE(text, " \"") || RS_TAKE_SPACED(text, "\""))) {
        return RS_KINETO_UNUSUAL;
    }
    char phase = *(*text)++;
    if (phase != 'X' && phase != 'i') {
        return phase == 'M' ? RS_KINETO_UNUSUAL : RS_KINETO_DULL;
    }
    if (!RS_TAKE_NEXT_TEXT(text, "cat")) {
        return RS_KINETO_UNUSUAL;
    }
    if (phase == 'i') {
        return RS_KINETO_DULL;
    }
    struct rs_json_text word = {*text, (size_t)(rs_json_find_special(*text) - *text)};
    *category = rs_kineto_category(word);
    *text += word.length;
    return RS_TAKE_NEXT_TEXT(text, "name") ? RS_KINETO_NAMED : RS_KINETO_UNUSUAL;
}

/* Reads on from the name up to the arguments, and a launch's correlation. Gives false at anything unusual. */
bool rs_kineto_read_head(const char *name, const char *end, enum rs_kineto_category category,
                         struct rs_kineto_texts *texts, struct rs_kineto_event *event);
