/* What `doctor` has found, and how it is printed. */
#pragma once

#include "base/vec.h"
#include "write/verdict.h"

enum rs_check_status {
    RS_CHECK_OK,
    RS_CHECK_NOTE,    /* worth knowing, with nothing to repair */
    RS_CHECK_WARNING, /* the trace may be poorer, or the job at risk */
    RS_CHECK_PROBLEM, /* the job would not be traced as intended */
    RS_CHECK_STATUSES
};

struct rs_check {
    const char *topic;
    enum rs_check_status status;
    const char *text;
    const char *fix; /* every warning and problem has one */
};

struct rs_checkup {
    RS_VEC(struct rs_check) checks;
    const char *topic; /* of the checks that are being added */
};

/* Gives the check, which holds until the next is added, for rs_check_fix(). */
struct rs_check *rs_check(struct rs_checkup *checkup, enum rs_check_status status, const char *format, ...)
    RS_PRINTF(3, 4);
void rs_check_fix(struct rs_check *check, const char *format, ...) RS_PRINTF(2, 3);

int rs_checkup_count(const struct rs_checkup *checkup, enum rs_check_status status);
void rs_put_checkup_text(struct rs_out *out, const struct rs_checkup *checkup, struct rs_verdict_style style);
void rs_put_checkup_json(struct rs_out *out, const struct rs_checkup *checkup);
