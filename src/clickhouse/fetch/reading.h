/* Decides which rows of the listed pieces are fetched, and when. */
#pragma once

#include "clickhouse/fetch/options.h"
#include "clickhouse/fetch/stored.h"

#include <pthread.h>

/* How far back a follower looks: for jobs, if the URL names none, and for the records of each. */
#define RS_CH_RECENT_NS (3600 * RS_SECOND)

struct rs_ch_source {
    struct rs_source source;
    struct rs_ch_source_options options;
    struct rs_ch_server server;
    rs_ch_stored_list all;
    struct rs_map by_id;
    rs_ch_stored_list chosen; /* those that the present call works on */
    int64_t listed_since_ns;  /* pieces that were last shipped before this are known already */
    bool has_schema;
    int64_t answers_since_ns; /* on the monotonic clock */
    pthread_mutex_t lock;     /* read() holds it, since it fetches for other pieces too */
};

/* Fetches all that is not left for the two methods below. */
bool rs_ch_fetch_due_lists(struct rs_ch_source *self, struct rs_error *error);
void rs_ch_select_time(struct rs_source *source);
void rs_ch_read_piece(struct rs_piece *piece, size_t enough, struct rs_rank *into);
/* Notes it. A follower's notes say the same throughout an outage. */
void rs_ch_keep_failure(struct rs_source *source, const struct rs_error *error);
