/* A report while it is being written: what it is made from, and its data so far. */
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
