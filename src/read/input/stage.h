/* An input is a chain of stages, each of which decodes the bytes of the one below it. */
#pragma once

#include "read/input/cost.h"
#include "read/input/packing.h"

#include <stdatomic.h>

/* What the stages of one input share. */
struct rs_chain {
    _Atomic int64_t raw_bytes;
    _Atomic int64_t *_Atomic counter;
    const char *_Atomic problem;
    struct rs_cost *cost; /* of a member, its archive's */
};

/* The first member of each stage's own struct. */
struct rs_stage {
    /* Gives up to `length` bytes, and none only at the end. */
    size_t (*produce)(struct rs_stage *stage, char *buffer, size_t length);
    /* Optional. Gives the bytes passed over. */
    int64_t (*seek)(struct rs_stage *stage, int64_t length);
    /* Optional. Frees what the stage holds, but not the stage. */
    void (*release)(struct rs_stage *stage);
    struct rs_stage *below;
    struct rs_chain *chain;
    struct rs_unpacking unpacking; /* a stage that unpacks nothing has the layer of the one below */
    char *head;                    /* what rs_stage_peek() has read ahead */
    size_t head_length;
    size_t head_taken;
    bool ended;
};

typedef size_t rs_produce(struct rs_stage *stage, char *buffer, size_t length);

/* A zeroed stage of `size` bytes on top of `below`. */
void *rs_stage_new(size_t size, struct rs_stage *below, rs_produce *produce);
/* The same for one that unpacks. It has ended at once if there are too many. */
void *rs_stage_new_layer(size_t size, struct rs_stage *below, rs_produce *produce);
/* Frees those below it too. */
void rs_stage_free(struct rs_stage *stage);
/* Fills in the head, before the first read. */
void rs_stage_peek(struct rs_stage *stage, size_t most_bytes);
/* Gives fewer than `length` only at the end. */
size_t rs_stage_read(struct rs_stage *stage, void *buffer, size_t length);
/* Moves forward, by seeking where it can. Gives fewer than `length` only at the end. */
int64_t rs_stage_skip(struct rs_stage *stage, int64_t length);
/* Ends the stage. The first problem of a chain stands. */
void rs_stage_fail(struct rs_stage *stage, const char *format, ...) RS_PRINTF(2, 3);
/* For a stage that unpacks: all that it has consumed, and what it has just produced. Ends it if the file is a bomb. */
void rs_stage_count(struct rs_stage *stage, int64_t consumed, size_t produced);

/* Takes over the descriptor, unless it is standard input. */
struct rs_stage *rs_stage_file(struct rs_chain *chain, int fd);
struct rs_stage *rs_stage_memory(struct rs_chain *chain, const void *data, size_t length);
struct rs_stage *rs_stage_gzip(struct rs_stage *below);
struct rs_stage *rs_stage_zstd(struct rs_stage *below);
/* For xz, bzip2, zip and tar. The last two are read only through their members. */
struct rs_stage *rs_stage_libarchive(struct rs_stage *below, enum rs_packing packing);
/* Moves to the archive's next file. Its name holds until the next call; NULL at the end. */
const char *rs_stage_next_member(struct rs_stage *stage);
/* The bottom of another chain, which reads that file. */
struct rs_stage *rs_stage_member(struct rs_chain *chain, struct rs_stage *archive);
struct rs_stage *rs_stage_utf16(struct rs_stage *below, bool big_endian);
/* Runs the stages below on a thread of their own, once the content has proved long. */
struct rs_stage *rs_stage_ahead(struct rs_stage *below);
