/*
 * No node sees a whole job, so `ship` writes no findings. They come from here: each job whose records have changed is
 * fetched and diagnosed as `why` would, run by run, and the results are stored beside the records.
 */
#pragma once

#include "analyse/diagnose.h"
#include "clickhouse/fleet/scope.h"

struct rs_ch_judging {
    struct rs_diagnose_options diagnose;
    bool judges_all; /* also those that have not changed */
    void (*warn)(const char *text);
    int64_t judged; /* counts the jobs */
};

/* A job that cannot be read is only warned of. It fails if the server does, or refuses the results. */
bool rs_ch_judge(struct rs_ch_server *server, const struct rs_ch_scope *scope, struct rs_ch_judging *judging,
                 struct rs_error *error);
