/* What ClickHouse holds of a job, apart from its finished operations: the latest row of each source in `ranks`. */
#pragma once

#include "clickhouse/server.h"
#include "model/job.h"

struct rs_ch_piece {
    uint64_t source;
    uint64_t op_count;
    int64_t shipped_ns;
    bool is_whole;   /* its file had been read to the end */
    int32_t segment; /* these two are RS_UNKNOWN unless it came from a .rsc file */
    int32_t stream;
    struct rs_span span;
    struct rs_job job; /* exactly one rank, and any rosters and notes */
    bool has_earlier;  /* the piece before it is an earlier segment of the same rank */
    bool has_later;
};

typedef RS_VEC(struct rs_ch_piece) rs_ch_pieces;

/* Fails, naming the newest jobs, if there is no such job or `job` is NULL. */
bool rs_ch_pieces_ask(struct rs_ch_server *server, const char *job, rs_ch_pieces *pieces, struct rs_error *error);
void rs_ch_pieces_free(rs_ch_pieces *pieces);
/* Says where the shipping, rather than the job, may be why a record ends. */
void rs_ch_pieces_note_lag(const rs_ch_pieces *pieces, struct rs_job *notes);
struct rs_span rs_ch_pieces_span(const rs_ch_pieces *pieces);

static inline struct rs_rank *rs_ch_piece_rank(const struct rs_ch_piece *piece)
{
    return piece->job.ranks.items[0];
}
