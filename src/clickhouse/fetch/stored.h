/* A piece as ClickHouse holds it: its latest row in `ranks`, and how far its other rows have been fetched. */
#pragma once

#include "clickhouse/checkpoint.h"
#include "source/source.h"

/* The ordinals of a list that are still to be fetched. */
struct rs_ch_unfetched {
    uint64_t next;
    uint64_t end;
};

/* Each has an origin to itself, whose state it is. */
struct rs_ch_stored {
    const char *job;
    uint64_t source;
    struct rs_source *owner;
    struct rs_origin *origin; /* NULL until its row has been read */
    struct rs_piece *piece;   /* NULL for records that are about no rank */
    int64_t shipped_ns;
    struct rs_span span;
    bool is_whole;    /* its file had been read to the end */
    bool is_segment;  /* of a .rsc file, whose operations wait to be read. Others must all be there to be aligned. */
    bool is_linked;   /* to the segment before it, if there is one */
    bool has_earlier; /* the one before it in the list is an earlier segment of its rank */
    bool has_later;
    bool is_selected;

    struct rs_ch_unfetched lists[RS_CH_LISTS];
    struct rs_rank *fetched;    /* operations that have not been read yet; or NULL */
    struct rs_rank *unfinished; /* those that follow the last finished one; or NULL */

    /* Each row repeats these, and only what is new is passed on. */
    size_t aborted_count;
    size_t note_count;
    size_t gap_count;
    struct rs_gap last_gap;

    /* See lag.h. */
    int64_t alive_ns;  /* its last heartbeat, on its own clock */
    int64_t held_ns;   /* the last that was passed on */
    int64_t delay_ns;  /* the least time from a heartbeat until it was seen here, on the monotonic clock */
    int64_t heard_ns;  /* when the last one was seen */
    int64_t period_ns; /* since the one before */
};

typedef RS_VEC(struct rs_ch_stored *) rs_ch_stored_list;

/* Reads the latest row of each range's owner, and gives it an origin if it has none. */
bool rs_ch_update_stored(struct rs_ch_server *server, rs_ch_ranges *ranges, const struct rs_format *only,
                         struct rs_error *error);
/* Puts each rank's segments in order, and marks what was lost between them. All must have an origin. */
void rs_ch_link_segments(rs_ch_stored_list *all);
/* Closes its origin. */
void rs_ch_stored_free(struct rs_ch_stored *stored);

static inline bool rs_ch_has_unread(const struct rs_ch_stored *stored)
{
    const struct rs_ch_unfetched *ops = &stored->lists[RS_CH_OPS];
    return ops->next < ops->end || stored->fetched != NULL || stored->unfinished != NULL;
}
