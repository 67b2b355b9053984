/*
 * Where records come from: files, growing files, a socket, a database. A source tells of pieces and supplies their
 * records. Whose they are, which run they belong to and in what order they are read is for the assembler to say.
 */
#pragma once

#include "read/formats.h"

#include <stdatomic.h>

/* For another thread to watch. It starts over for each stage, in that stage's own units. */
struct rs_progress {
    _Atomic int64_t done;
    _Atomic int64_t total;
};

/* The time of a process's newest record, and when that was written. Zeroed, it is unknown. */
struct rs_last_record {
    int64_t ns;         /* on the process's own clock */
    int64_t written_ns; /* these two are on this host's monotonic clock */
    int64_t looked_ns;
};

struct rs_origin;

/* What one origin holds of one rank. */
struct rs_piece {
    struct rs_origin *origin;
    size_t index; /* in the origin */
    /*
     * Its identity, communicators and heartbeats so far. The source also appends records here, and any operations
     * that it does not leave for read(). The assembler takes those away.
     */
    struct rs_rank *rank;
    struct rs_rank *in_flight; /* for a source that lists them whole each time: the latest list; or NULL */
    struct rs_span span;       /* these cover all that the piece has held, read or not */
    size_t op_count;
    bool op_count_is_estimated;
    bool has_unread;     /* read() has more to give */
    bool has_news;       /* set by the source, and cleared by the assembler */
    const char *trouble; /* what went wrong in read(), until the assembler has noted it */

    /* The assembler's. */
    bool is_wanted;        /* it is of a run that is being read */
    struct rs_span wanted; /* the time that is needed of it; either end may be RS_NO_TIME */
    bool is_last;          /* of its process */
    int64_t process_id;
    size_t taken_ops;
    struct rs_map taken_seqs; /* a series to the highest number that finished among those */
    struct rs_last_record last_record;
};

/* A file, a connection or the like. */
struct rs_origin {
    const char *path;
    const struct rs_format *format;
    size_t number;     /* in order of discovery */
    struct rs_job job; /* its pieces' ranks, and what it says of the whole job: rosters, notes, records, a selection */
    RS_VEC(struct rs_piece *) pieces;
    bool is_closed; /* the source has done with it, so the assembler may free it */
    void *state;    /* the source's */
};

typedef RS_VEC(struct rs_origin *) rs_origins;

struct rs_source;

struct rs_source_methods {
    /* Finds what is new. */
    bool (*poll)(struct rs_source *source, struct rs_error *error);
    /* Frees what the source itself holds. */
    void (*close)(struct rs_source *source);
    /* For one that must take in records between polls, in place of sleeping. See rs_follow_poll(). */
    void (*wait)(struct rs_source *source, int64_t wait_ns, int wake_fd);
    /* For one that is followed, and points to strings that its origins do not. See base/intern.h. */
    void (*keep_strings)(const struct rs_source *source);

    /* The rest are for a source that leaves operations unread. */

    /* Comes before the first read() of a piece, once it is known which are wanted and for what time. */
    void (*select)(struct rs_source *source);
    /* A communicator lacks a member, which may have joined before the selected time. False if it has looked at all. */
    bool (*look_earlier)(struct rs_source *source);
    /* Appends the piece's next operations until `into` has `enough`. Several threads call it, for different pieces. */
    void (*read)(struct rs_piece *piece, size_t enough, struct rs_rank *into);
};

/* The first member of each source's own struct, which is freed with it. */
struct rs_source {
    const struct rs_source_methods *methods;
    rs_origins origins;
    size_t origins_seen;
    struct rs_job notes; /* about the input as a whole */
    const char *failure; /* why select() or read() could not go on, as when a server stops answering; or NULL */
};

/* Takes NULL. */
void rs_source_close(struct rs_source *source);
void rs_source_keep_strings(const struct rs_source *source);
struct rs_origin *rs_source_add_origin(struct rs_source *source, const char *path);
/* The same in two steps, of which any thread may take the first. */
struct rs_origin *rs_origin_new(const char *path);
struct rs_origin *rs_source_take_origin(struct rs_source *source, struct rs_origin *origin);
/* Gives each new rank of the origin's job a piece, and marks them all as having news, which it counts and dates. */
void rs_origin_update(struct rs_origin *origin);
/* Frees all that it holds, and leaves it empty. */
void rs_origin_clear(struct rs_origin *origin);
