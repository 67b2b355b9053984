/* Steps through the blocks of a .rsc file, and finds the next one after damage. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "format/rsc/block.h"

struct rs_input;

enum rs_block_finding {
    RS_FOUND_END,
    RS_FOUND_BLOCK,
    RS_FOUND_BAD_PAYLOAD, /* under a good head */
    RS_FOUND_NO_HEAD,
    RS_FOUND_OPS, /* with `stops_at_ops`: the head of a block of operations, which it has not moved past */
};

/* The end of a file, kept so that searching it and then reading it takes each byte from the disk once. */
struct rs_file_end {
    int64_t size; /* of the file; 0 if nothing is to be kept */
    RS_VEC(char) bytes;
};

struct rs_blocks {
    /* What was found last. The payload holds until the next step. */
    int64_t found_at;
    struct rs_block_head head;
    const char *payload;

    int64_t offset;    /* of the first byte after that */
    int64_t end;       /* nothing is read from here on */
    size_t read_bytes; /* the size of the next read, which doubles each time */
    bool stops_at_ops;
    struct rs_file_end *kept; /* or NULL */
    const char *path;
    struct rs_input *input; /* or else `fd` */
    int fd;
    int failure; /* an errno, or 0 */
    RS_VEC(char) buffer;
    size_t used;
};

/* A file that cannot be opened has no blocks, and fails when it is closed. */
struct rs_blocks rs_blocks_of_file(const char *path, int64_t offset, size_t read_bytes);
struct rs_blocks rs_blocks_of_input(const char *path, struct rs_input *input);
enum rs_block_finding rs_blocks_next(struct rs_blocks *blocks);
/* The next intact block, passing over damage. */
bool rs_blocks_next_intact(struct rs_blocks *blocks);
/* At the end: the bytes of a last block that is not whole. */
size_t rs_blocks_left_over(const struct rs_blocks *blocks);
/* False if a read failed. */
bool rs_blocks_close(struct rs_blocks *blocks, struct rs_error *error);
