/* One rank's blocks in a .rsc file, applied to the model. */
#pragma once

#include "format/rsc/samples.h"
#include "read/rsc.h"

struct rs_rsc_stream {
    uint16_t number;
    struct rs_rank *rank;
    struct rs_map comms; /* the file's numbers to places in the rank's list */
    struct rs_frame_table frames;
    struct rs_rsc_contents contents;
    int64_t unread_from; /* these two bound the blocks that were scanned and have not been decoded */
    int64_t unread_to;
    struct rs_block_head in_flight_head;
    struct rs_out in_flight; /* the latest such payload; only the last is ever decoded */
    bool in_flight_is_doubtful;
    struct rs_map finished; /* since it became doubtful */
};

/* With its texts interned. False, leaving it alone, if the payload breaks the format. */
bool rs_rsc_stream_get_identity(const struct rs_block_head *head, const char *payload, struct rs_identity *identity);
/* For any block but one of finished operations. False if the payload breaks the format. */
bool rs_rsc_stream_apply(struct rs_rsc_stream *stream, const struct rs_block_head *head, const char *payload);
/* Appends a block's operations to any rank, or none of them if the payload breaks the format. */
bool rs_rsc_stream_decode(const struct rs_rsc_stream *stream, const struct rs_block_head *head, const char *payload,
                          struct rs_rank *into);
/* Whether every communicator of a block's operations has been described. */
bool rs_rsc_stream_knows_comms(const struct rs_rsc_stream *stream, const struct rs_block_head *head,
                               const char *payload);
/* After damage the list of what is in flight may be out of date, so operations that finish are struck from it. */
void rs_rsc_stream_doubt_in_flight(struct rs_rsc_stream *stream, const struct rs_block_head *head, const char *payload);
void rs_rsc_stream_add_in_flight(const struct rs_rsc_stream *stream, struct rs_rank *into);
void rs_rsc_stream_free(struct rs_rsc_stream *stream);
