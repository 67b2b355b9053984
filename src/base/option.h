/* One declaration for a command's option or a plugin's setting. Parsing, help and the manual derive from it. */
#pragma once

#include "base/error.h"

/* Each names the C type that it stores. */
enum rs_option_type {
    RS_OPTION_FLAG,     /* bool */
    RS_OPTION_TEXT,     /* const char *, not copied */
    RS_OPTION_PATH,     /* the same; completed as a file name */
    RS_OPTION_INT,      /* int64_t */
    RS_OPTION_DURATION, /* int64_t nanoseconds */
    RS_OPTION_SIZE,     /* int64_t bytes */
    RS_OPTION_PERCENT,  /* double, as a fraction */
    RS_OPTION_CHOICE,   /* int, the place in `choices` */
    RS_OPTION_CHOICES,  /* unsigned, one bit for each place in `choices`; typed with commas */
};

/* The least that a whole number, a duration or a size may be. */
enum rs_option_bound {
    RS_UNBOUNDED,
    RS_FROM_ZERO,
    RS_ABOVE_ZERO,
};

/* Tables of these end with a zeroed entry. */
struct rs_option {
    const char *name;
    enum rs_option_type type;
    size_t offset;              /* of the value in its struct */
    const char *help;           /* one lower-case phrase */
    const char *value_name;     /* "DIR" in "--output DIR" */
    const char *fallback;       /* the default, as it would be typed; without one the value starts zeroed */
    const char *const *choices; /* ends with NULL */
    char letter;                /* the short form, if any */
    bool required;
    enum rs_option_bound bound;
};

/* Parses `text` into the option's place in `values`. A failure says what was expected, and changes nothing. */
bool rs_option_set(const struct rs_option *option, void *values, const char *text, struct rs_error *error);
void rs_options_set_defaults(const struct rs_option *options, void *values);
const struct rs_option *rs_options_find(const struct rs_option *options, const char *name);
/* The option that `typed` may be a misspelling of, or NULL. */
const struct rs_option *rs_options_suggest(const struct rs_option *options, const char *typed);
