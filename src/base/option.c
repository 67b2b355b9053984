#include "base/option.h"

#include "base/text.h"
#include "base/units.h"

#include <strings.h>

static const char *const no_and_yes[] = {"0", "1", "no", "yes", "off", "on", "false", "true", NULL};

static int find_choice(const char *const *choices, const char *text, size_t length)
{
    for (int i = 0; choices[i] != NULL; i++) {
        if (strlen(choices[i]) == length && strncasecmp(choices[i], text, length) == 0) {
            return i;
        }
    }
    return -1;
}

static bool parse_choice(const char *const *choices, const char *text, int *value)
{
    int choice = find_choice(choices, text, strlen(text));
    if (choice >= 0) {
        *value = choice;
    }
    return choice >= 0;
}

static bool parse_choices(const char *const *choices, const char *text, unsigned *value)
{
    const char *separators = ", ";
    unsigned chosen = 0;
    for (text += strspn(text, separators); *text != '\0'; text += strspn(text, separators)) {
        size_t length = strcspn(text, separators);
        int choice = find_choice(choices, text, length);
        if (choice < 0) {
            return false;
        }
        chosen |= 1U << choice;
        text += length;
    }
    *value = chosen;
    return true;
}

static bool parse_flag(const char *text, bool *value)
{
    int choice = 0;
    if (!parse_choice(no_and_yes, text, &choice)) {
        return false;
    }
    *value = choice % 2 == 1;
    return true;
}

static bool fail_choice(const struct rs_option *option, const char *text, struct rs_error *error)
{
    struct rs_out list = {0};
    for (const char *const *choice = option->choices; *choice != NULL; choice++) {
        rs_printf(&list, "%s%s", choice == option->choices ? "" : ", ", *choice);
    }
    rs_fail(error, "'%s' is not among %s", text, rs_out_text(&list));
    rs_out_free(&list);
    return false;
}

static bool set_bounded(enum rs_option_bound bound, int64_t number, int64_t *value, struct rs_error *error)
{
    if (bound == RS_FROM_ZERO && number < 0) {
        return rs_fail(error, "it must not be negative");
    }
    if (bound == RS_ABOVE_ZERO && number <= 0) {
        return rs_fail(error, "it must be more than zero");
    }
    *value = number;
    return true;
}

bool rs_option_set(const struct rs_option *option, void *values, const char *text, struct rs_error *error)
{
    void *value = (char *)values + option->offset;
    int64_t number = 0;
    switch (option->type) {
    case RS_OPTION_FLAG:
        return parse_flag(text, value) || rs_fail(error, "'%s' is not 0 or 1", text);
    case RS_OPTION_INT:
        return rs_parse_int(text, &number) ? set_bounded(option->bound, number, value, error)
                                           : rs_fail(error, "'%s' is not a whole number", text);
    case RS_OPTION_DURATION:
        return rs_parse_duration(text, &number) ? set_bounded(option->bound, number, value, error)
                                                : rs_fail(error, "'%s' is not a duration such as 500ms or 2m", text);
    case RS_OPTION_SIZE:
        return rs_parse_size(text, &number) ? set_bounded(option->bound, number, value, error)
                                            : rs_fail(error, "'%s' is not a size such as 64M or 1G", text);
    case RS_OPTION_PERCENT:
        return rs_parse_percent(text, value) || rs_fail(error, "'%s' is not a percentage such as 3 or 0.5%%", text);
    case RS_OPTION_CHOICE:
        return parse_choice(option->choices, text, value) || fail_choice(option, text, error);
    case RS_OPTION_CHOICES:
        return parse_choices(option->choices, text, value) || fail_choice(option, text, error);
    case RS_OPTION_TEXT:
    case RS_OPTION_PATH:
        break;
    }
    *(const char **)value = text;
    return true;
}

void rs_options_set_defaults(const struct rs_option *options, void *values)
{
    struct rs_error ignored;
    for (; options->name != NULL; options++) {
        if (options->fallback != NULL) {
            rs_option_set(options, values, options->fallback, &ignored);
        }
    }
}

const struct rs_option *rs_options_find(const struct rs_option *options, const char *name)
{
    for (; options->name != NULL; options++) {
        if (strcmp(options->name, name) == 0) {
            return options;
        }
    }
    return NULL;
}

const struct rs_option *rs_options_suggest(const struct rs_option *options, const char *typed)
{
    for (; options->name != NULL; options++) {
        if (rs_looks_like(typed, options->name)) {
            return options;
        }
    }
    return NULL;
}
