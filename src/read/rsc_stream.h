/* One rank's blocks in a .rsc file, applied to the model. */
#pragma once

#include "base/map.h"
#include "format/rsc/block.h"
#include "model/rank.h"

struct rs_rsc_stream {
    uint16_t number;
    struct rs_rank *rank;
    struct rs_rank *taker; /* gets its operations and communicators; usually `rank` */
    struct rs_map comms;   /* the file's numbers to places in the taker's list */
    struct rs_block_head in_flight_head;
    struct rs_out in_flight; /* the latest such payload; only the last is ever decoded */
    /* After damage that list may be out of date, so operations that finish are remembered until the next one. */
    bool in_flight_is_doubtful;
    struct rs_map finished;
};

/* False if the payload breaks the format, and then it adds no operation. */
bool rs_rsc_stream_apply(struct rs_rsc_stream *stream, const struct rs_block_head *head, const char *payload);
void rs_rsc_stream_add_in_flight(const struct rs_rsc_stream *stream, struct rs_rank *into);
/* Frees the rank too, unless it was taken and set to NULL. */
void rs_rsc_stream_free(struct rs_rsc_stream *stream);
