/* What one file holds of one rank, on its way to ClickHouse, and the rows that are made of it. */
#pragma once

#include "base/map.h"
#include "clickhouse/block.h"
#include "read/rsc.h"

/* How far one of a piece's lists has got. */
struct rs_ch_position {
    uint64_t next;    /* the ordinal of the first row that is held */
    uint64_t stored;  /* the server has all ordinals below this */
    uint64_t doubted; /* and none from this on */
    bool is_doubt_known;
};

struct rs_ch_piece {
    /* Set by whoever reads the file. The rank's finished operations and its records are those not yet dealt with. */
    struct rs_rank *rank; /* blank for a file that has no rank */
    const char *path;
    const struct rs_rsc_file *rsc; /* NULL for other formats */
    size_t rsc_index;
    const struct rs_job *whole_job; /* the rosters, notes and selection that it carries; or NULL */
    struct rs_records *job_records; /* the same for the records that are about the job */
    uint64_t file_bytes;            /* the file's size if it has been read to its end; else 0 */
    bool has_no_rank;
    bool drops_text;

    /* Fixed when it first joins a batch, and the same whenever the file is read again. */
    uint64_t id;
    const char *job;

    struct rs_ch_position positions[RS_CH_LISTS];
    struct rs_span span;
    bool is_in_batch;

    /* What the server has. */
    bool is_looked_up;
    bool has_every_kind;   /* it was shipped by a release that knows all our kinds */
    uint64_t stored_bytes; /* `file_bytes` as last stored */
    int64_t shipped_ns;
};

/* Whether enough has been read to tell it from every other piece. */
bool rs_ch_piece_is_distinct(const struct rs_ch_piece *piece);
void rs_ch_piece_identify(struct rs_ch_piece *piece, const char *job);
/* At most how many rows of a list it holds. */
size_t rs_ch_piece_held(const struct rs_ch_piece *piece, size_t list);
/* Forgets all its records but the gaps. */
void rs_ch_piece_drop_records(struct rs_ch_piece *piece);

/* The key under which `stored` lists a row that a failed insert left on the server. */
static inline struct rs_key rs_ch_row_key(uint64_t piece, uint64_t ordinal)
{
    return (struct rs_key){piece, ordinal};
}

/* Adds the rows of a list that the server lacks, and gives how many. */
size_t rs_ch_piece_put_rows(const struct rs_ch_piece *piece, size_t list, const struct rs_map *stored,
                            int64_t retention_ns, struct rs_ch_block *block);
/* Forgets the rows that it holds, once the server has them all. */
void rs_ch_piece_move_on(struct rs_ch_piece *piece);
/* Adds its row to `ranks`, unless that would put the checkpoint back. */
void rs_ch_piece_put_state(struct rs_ch_piece *piece, int64_t retention_ns, struct rs_ch_block *ranks);
