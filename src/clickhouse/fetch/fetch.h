/*
 * A job from ClickHouse. It is fetched into a temporary folder of traces, which the ordinary loader then reads, so
 * every option and every verdict is the same as on the original files, and memory does not grow with the job's length.
 */
#pragma once

#include "assemble/load.h"
#include "clickhouse/server.h"

struct rs_ch_fetched {
    char *folder;
};

/*
 * Fetches what the request's times may need, and points the request at it. `notes` is the job that will be loaded.
 * Call rs_ch_fetched_free() even after a failure.
 */
bool rs_ch_fetch(struct rs_ch_server *server, const char *job, struct rs_load_request *request,
                 struct rs_ch_fetched *fetched, struct rs_job *notes, struct rs_error *error);
/* The same for a request whose one path is a URL, which may name the times too. It leaves other requests alone. */
bool rs_ch_fetch_if_url(struct rs_load_request *request, struct rs_ch_fetched *fetched, struct rs_job *notes,
                        struct rs_error *error);
void rs_ch_fetched_free(struct rs_ch_fetched *fetched);
