/* A diagnosis as one web page: the page's sources, which are built in, and its data as JSON (see page/data.d.ts). */
#pragma once

#include "write/report/draft.h"

/* After this the caller adds an excerpt for each highlight, from a job that covers that highlight's reach. */
void rs_report_begin(struct rs_report *report);
struct rs_span rs_report_reach(const struct rs_report *report, const struct rs_highlight *highlight);
void rs_report_add_excerpt(struct rs_report *report, const struct rs_highlight *highlight, const struct rs_job *job);
/* Writes the page and frees the report. */
void rs_report_finish(struct rs_report *report, struct rs_out *out);
