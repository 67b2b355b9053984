/* A diagnosis for people, for programs and for the scheduler. */
#pragma once

#include "analyse/diagnose.h"
#include "base/json_writer.h"

#define RS_VERDICT_MAX_LINES 25

struct rs_verdict_style {
    bool colour;
    int columns; /* the terminal's width, or 0; the text is kept between 60 and 100 */
};

/* Its name in capitals, interned. */
const char *rs_verdict_heading(enum rs_verdict verdict);
/* One screenful at most, however large the job. */
void rs_put_verdict_text(struct rs_out *out, const struct rs_diagnosis *diagnosis, struct rs_verdict_style style);
/* To follow the text: the account of the time, and how each of the most awaited ranks was judged. */
void rs_put_verdict_explanation(struct rs_out *out, const struct rs_diagnosis *diagnosis);
/* One line. */
void rs_put_verdict_json(struct rs_out *out, const struct rs_diagnosis *diagnosis);
/* The hosts to drain, one a line; nothing if no host is at fault. */
void rs_put_verdict_hostlist(struct rs_out *out, const struct rs_diagnosis *diagnosis);
/* Only the hosts whose action is `drain`, each with a tab and its cause. */
void rs_put_verdict_drains(struct rs_out *out, const struct rs_diagnosis *diagnosis);

/* Each writes members into an object that the caller opens and closes, and may add its own to. */
void rs_json_put_diagnosis_members(struct rs_json_writer *json, const struct rs_diagnosis *diagnosis);
void rs_json_put_finding_members(struct rs_json_writer *json, const struct rs_finding *finding);
