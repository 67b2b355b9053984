/* Reads one process's pieces, one after another, into its rank. */
#pragma once

#include "assemble/processes.h"

struct rs_cursor {
    int64_t process_id;
    const struct rs_process *process;
    /* Its operations are those that have been read and that no window has yet shown, in order of time. */
    struct rs_rank *rank;
    size_t op_count;     /* in all its pieces */
    int64_t longest_ns;  /* none of its operations lasts longer */
    size_t ahead;        /* how many it has read that the next window is to leave */
    size_t held;         /* while a window is shown: how many more lie after those that it counts */
    struct rs_span span; /* of what was last shown */
    int64_t offset_ns;   /* how far its clock is ahead of the others' */
    bool has_more;       /* the last fill stopped because it had enough */
    bool has_news;       /* that fill found something */

    /* For a follower. */
    struct rs_rank *history; /* only its operations are its own */
    bool shows_in_flight;    /* some of those have not ended */
    uint64_t tag;            /* for its visitor to use */
};

typedef RS_VEC(struct rs_cursor) rs_cursors;

/* `news` is a piece's rank with only what has just been taken from it. Several threads call it, for different ranks. */
typedef void rs_news_visitor(void *context, struct rs_cursor *cursor, const struct rs_rank *news);

struct rs_filling {
    struct rs_source *source;
    bool is_live;
    rs_news_visitor *visit; /* or NULL */
    void *context;
};

/* Gives the cursor a rank if it has none, with its process's identity and communicators as they now are. */
void rs_cursor_describe(struct rs_cursor *cursor, bool is_live);
/* The same for its communicators and its count of operations alone. */
void rs_cursor_take_comms(struct rs_cursor *cursor);
/* Takes what the pieces hold, and reads on until the rank has `enough` operations. */
void rs_cursor_fill(struct rs_cursor *cursor, size_t enough, const struct rs_filling *filling);
/* Appends to the rank what its source lists as in flight. */
void rs_cursor_add_in_flight(struct rs_cursor *cursor);
/* Frees its history. The rank is its job's. */
void rs_cursor_free(struct rs_cursor *cursor);
