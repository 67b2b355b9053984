/* A diagnosis as one web page: the page's sources, which are built in, and its data as JSON (see page/data.d.ts). */
#pragma once

#include "analyse/highlight.h"
#include "analyse/overview.h"
#include "base/json_writer.h"

struct rs_report {
    /* For the caller to set. */
    const char *title;
    const struct rs_job *job; /* the last window */
    const struct rs_diagnosis *diagnosis;
    const struct rs_overview *overview;
    const struct rs_diagnose_options *options;

    rs_highlights highlights; /* those that get a timeline */
    int64_t step_ns;          /* the usual step; if there is none or it is huge, a time that stands in for one */
    struct rs_out data;
    struct rs_json_writer json;
};

/* After this the caller adds an excerpt for each highlight, from a job that covers that highlight's reach. */
void rs_report_begin(struct rs_report *report);
struct rs_span rs_report_reach(const struct rs_report *report, const struct rs_highlight *highlight);
void rs_report_add_excerpt(struct rs_report *report, const struct rs_highlight *highlight, const struct rs_job *job);
/* Writes the page and frees the report. */
void rs_report_finish(struct rs_report *report, struct rs_out *out);
