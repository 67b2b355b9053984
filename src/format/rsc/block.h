/* The frame of the .rsc format: checksummed blocks, each found by a marker. See docs/internals/trace-format.md. */
#pragma once

#include "format/kinds.h"
#include "format/rsc/wire.h"

#define RS_RSC_VERSION 1
#define RS_RSC_MAX_PAYLOAD (64 * RS_MIB)
#define RS_RSC_MAX_OPS 4096
#define RS_RSC_MAX_STREAMS 256

/* Readers pass over types that they do not know. */
enum rs_block_type {
    RS_BLOCK_IDENTITY = 1,
    RS_BLOCK_MEMBERSHIP,
    RS_BLOCK_OPS,
    RS_BLOCK_IN_FLIGHT, /* replaces the stream's previous one */
    RS_BLOCK_GAP,
    RS_BLOCK_ALIVE,
    RS_BLOCK_EXIT,
    RS_BLOCK_SEGMENT, /* opens a file, and numbers it among its process's */
    /* Only exports have these four. */
    RS_BLOCK_FINISHED, /* the last collective known to have finished on a communicator */
    RS_BLOCK_ROSTER,   /* these three are about the job, and of no stream */
    RS_BLOCK_NOTE,
    RS_BLOCK_SELECTION,
    /* format/kinds.h numbers the types that follow, but for this one. */
    RS_BLOCK_CODED_SAMPLES = 26,
};

struct rs_block_head {
    uint32_t marker;
    uint8_t version;
    uint8_t type;
    uint16_t stream; /* which of the process's ranks */
    uint32_t length; /* of the payload */
    uint32_t count;  /* of operations or records */
    int64_t first_ns;
    int64_t last_ns;
    uint32_t payload_crc;
    uint32_t head_crc;
};

_Static_assert(sizeof(struct rs_block_head) == 40, "part of the file format");

/* `out` collects in memory. The payload is what is written between these two. */
size_t rs_block_begin(struct rs_out *out);
/* Takes the type, stream, count and times from `head`. */
void rs_block_end(struct rs_out *out, size_t begin, struct rs_block_head head);

/* Whether an intact head lies at `bytes`, which must be long enough for one. */
bool rs_block_read_head(const char *bytes, struct rs_block_head *head);
bool rs_block_payload_is_intact(const struct rs_block_head *head, const char *payload);
/* The offset of the first intact head; failing that, of the first byte that could yet begin one. */
size_t rs_block_find(const char *bytes, size_t length);

/* Whether a value is unknown or within the model's limits. */
static inline bool rs_time_is_sane(int64_t ns)
{
    return ns == RS_NO_TIME || (ns > -RS_MAX_TIME && ns < RS_MAX_TIME);
}
