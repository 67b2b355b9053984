/* A query's options, parsed by the command line's tables. */
#pragma once

#include "analyse/stats.h"
#include "api/api.h"
#include "library/input.h"

struct rs_parsed_query {
    struct rs_job_input input;
    struct rs_diagnose_options diagnose;
    struct rs_stats_options stats;
    struct rs_load_request request;
};

/* The result points into the query. */
bool rs_parse_query(const struct rankscope_query *query, enum rs_kept_compute keep_compute,
                    struct rs_parsed_query *parsed, struct rs_error *error);
/* Runs `work` with a library handle of its own. Both give false after writing to `error`. */
bool rs_with_library(bool (*work)(void *argument, struct rs_error *error), void *argument, struct rs_error *error);
