#include "cli/doctor/checkup.h"

#include "base/colour.h"
#include "base/intern.h"
#include "base/text.h"
#include "write/text_layout.h"

#include <limits.h>

#define NARROWEST 60

static const struct {
    const char *name;
    const char *prefix;
    const char *colour;
} statuses[RS_CHECK_STATUSES] = {
    [RS_CHECK_OK] = {"ok", ""},
    [RS_CHECK_NOTE] = {"note", "note: "},
    [RS_CHECK_WARNING] = {"warning", "WARNING: ", RS_YELLOW},
    [RS_CHECK_PROBLEM] = {"problem", "PROBLEM: ", RS_RED},
};

struct rs_check *rs_check(struct rs_checkup *checkup, enum rs_check_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = rs_intern_vformat(format, arguments);
    va_end(arguments);
    return RS_VEC_PUSH(&checkup->checks, (struct rs_check){checkup->topic, status, text});
}

void rs_check_fix(struct rs_check *check, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    check->fix = rs_intern_vformat(format, arguments);
    va_end(arguments);
}

int rs_checkup_count(const struct rs_checkup *checkup, enum rs_check_status status)
{
    int count = 0;
    RS_VEC_FOR (check, &checkup->checks) {
        count += check->status == status;
    }
    return count;
}

static struct rs_layout_row headline(const struct rs_checkup *checkup)
{
    int problems = rs_checkup_count(checkup, RS_CHECK_PROBLEM);
    int warnings = rs_checkup_count(checkup, RS_CHECK_WARNING);
    const char *text =
        rs_intern_format("%d problem%s, %d warning%s", problems, rs_plural(problems), warnings, rs_plural(warnings));
    const char *label = problems > 0 ? "UNFIT" : warnings > 0 ? "CAUTION" : "READY";
    return (struct rs_layout_row){label, text, RS_BOLD, .max_lines = INT_MAX};
}

void rs_put_checkup_text(struct rs_out *out, const struct rs_checkup *checkup, struct rs_verdict_style style)
{
    /* Off a terminal nothing is wrapped, so that paths and commands stay whole. */
    int columns = style.columns > 0 ? RS_MAX(style.columns, NARROWEST) : INT_MAX;
    struct rs_text_layout layout = {.columns = columns, .max_lines = INT_MAX, .colour = style.colour};
    RS_VEC_PUSH(&layout.rows, headline(checkup));
    RS_VEC_FOR (check, &checkup->checks) {
        const char *text = rs_intern_format("%s%s", statuses[check->status].prefix, check->text);
        RS_VEC_PUSH(&layout.rows,
                    (struct rs_layout_row){check->topic, text, RS_BOLD, statuses[check->status].colour, INT_MAX});
        if (check->fix != NULL) {
            const char *fix = rs_intern_format("  fix: %s", check->fix);
            RS_VEC_PUSH(&layout.rows, (struct rs_layout_row){check->topic, fix, .max_lines = INT_MAX});
        }
    }
    rs_put_text_layout(out, &layout);
}

void rs_put_checkup_json(struct rs_out *out, const struct rs_checkup *checkup)
{
    struct rs_json_writer json = {out};
    rs_json_begin_object(&json, NULL);
    rs_json_put_int(&json, "schema", 1);
    rs_json_put_int(&json, "problems", rs_checkup_count(checkup, RS_CHECK_PROBLEM));
    rs_json_put_int(&json, "warnings", rs_checkup_count(checkup, RS_CHECK_WARNING));
    rs_json_begin_array(&json, "checks");
    RS_VEC_FOR (check, &checkup->checks) {
        rs_json_begin_object(&json, NULL);
        rs_json_put_string(&json, "topic", check->topic);
        rs_json_put_string(&json, "status", statuses[check->status].name);
        rs_json_put_string(&json, "text", check->text);
        rs_json_put_string(&json, "fix", check->fix);
        rs_json_end_object(&json);
    }
    rs_json_end_array(&json);
    rs_json_end_object(&json);
    rs_put_char(out, '\n');
}
