/* What one file holds of one rank, on its way to ClickHouse, and the rows that are made of it. */
#pragma once

#include "base/map.h"
#include "clickhouse/block.h"
#include "read/rsc.h"

struct rs_ch_source {
    /* Set by whoever reads the file. The rank's finished operations are those not yet dealt with. */
    struct rs_rank *rank;
    const char *path;
    const struct rs_rsc_file *rsc; /* NULL for other formats */
    size_t rsc_index;
    const struct rs_job *setting; /* the rosters, notes and selection that it carries for its whole job; or NULL */
    uint64_t file_bytes;          /* the file's size if it has been read to its end; else 0 */

    /* Fixed when it first joins a batch, and the same whenever the file is read again. */
    uint64_t id;
    const char *job;

    uint64_t next_ordinal; /* of the first finished operation in `rank` */
    struct rs_span span;
    bool is_in_batch;

    /* What the server has. */
    bool is_looked_up;
    uint64_t stored_count;  /* all ordinals below this */
    uint64_t doubted_count; /* none from this on */
    uint64_t stored_bytes;  /* `file_bytes` as last stored */
    int64_t shipped_ns;
};

/* Whether enough has been read to tell it from every other source. */
bool rs_ch_source_is_distinct(const struct rs_ch_source *source);
void rs_ch_source_identify(struct rs_ch_source *source, const char *job);

/* The key under which `stored` lists an operation that a failed insert left on the server. */
static inline struct rs_key rs_ch_row_key(uint64_t source, uint64_t ordinal)
{
    return (struct rs_key){source, ordinal};
}

/* Adds to `ops` the finished operations that the server lacks. */
void rs_ch_source_put_ops(const struct rs_ch_source *source, const struct rs_map *stored, int64_t retention_ns,
                          struct rs_ch_block *ops);
/* Forgets the finished operations, once the server has them all. */
void rs_ch_source_move_on(struct rs_ch_source *source);
/* Adds its row to `ranks`, unless that would put the checkpoint back. */
void rs_ch_source_put_state(struct rs_ch_source *source, int64_t retention_ns, struct rs_ch_block *ranks);
