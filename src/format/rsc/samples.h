/*
 * Samples whose stacks are numbers in a table, which grows from block to block. It is a prefix tree: an entry is a
 * frame and its caller, or a text that frames share. See docs/internals/trace-format.md.
 */
#pragma once

#include "base/vec.h"
#include "format/rsc/block.h"

#define RS_MAX_CODED_SAMPLES 256
#define RS_MAX_FRAME_ENTRIES 32768
/* Of a longer stack, the innermost frames are kept. */
#define RS_LONGEST_CODED_STACK (64 * RS_KIB)

/* The writer's table. It begins as zeros. Entries are numbered from 1, and known by a 64-bit hash. */
struct rs_sample_coder {
    uint32_t count; /* 0 makes the next block begin a table */
    uint16_t stream;
    int64_t began_ns;
    uint64_t hashes[RS_MAX_FRAME_ENTRIES];
    uint16_t slots[2 * RS_MAX_FRAME_ENTRIES]; /* open addressing; each has an entry's number, or 0 */
};

void rs_rsc_put_coded_samples(struct rs_out *out, struct rs_sample_coder *coder, uint16_t stream,
                              const struct rs_sample *samples, size_t count);

/* The reader's table. It begins as zeros. */
struct rs_frame_table {
    int64_t began_ns; /* which tells one table from the next */
    RS_VEC(struct rs_frame_entry) entries;
    int64_t allowance; /* of bytes of stacks, so that a small file cannot fill the memory */
};

/* When the block's table began. Blocks from then on may have entries that it needs. */
int64_t rs_rsc_frame_table_began(const struct rs_block_head *head, const char *payload);
/*
 * Takes a block's entries, and unless `samples` is NULL fills in head->count of them, with interned texts. A stack
 * whose entries were lost is unknown. False if the payload breaks the format.
 */
bool rs_rsc_get_coded_samples(struct rs_frame_table *table, const struct rs_block_head *head, const char *payload,
                              struct rs_sample samples[RS_MAX_CODED_SAMPLES]);
void rs_frame_table_keep_strings(const struct rs_frame_table *table);
void rs_frame_table_free(struct rs_frame_table *table);
