/* The process groups of a dump: who is in each, which rank wrote it, and how far each group is known to have got. */
#pragma once

#include "read/flight_recorder/tree.h"
#include "read/reader.h"

struct rs_dump_group {
    const char *name;
    const char *description;
    RS_VEC(int32_t) ranks; /* empty if the dump does not list them */
    uint32_t joined;       /* the value for rs_op.comm */
    int64_t local_id;      /* its key in pg_status, or RS_UNKNOWN */
    size_t last_entry;     /* its place among the dump's */
    int64_t last_op_id;    /* of that entry, if it differs from its sequence number; otherwise RS_UNKNOWN */
    bool counts_op_ids;    /* its numbers in pg_status are not sequence numbers, as in PyTorch 2.16 */
    bool has_bad_list;     /* of ranks, such as one past the limit */
    bool has_transfers;
    bool has_batches;
};

struct rs_dump_groups {
    RS_VEC(struct rs_dump_group) all;
    size_t configured; /* the first this many come from pg_config */
    struct rs_map places;
    int64_t filled_ranks; /* for rs_torch_complete_ranks() */
};

void rs_dump_groups_read(struct rs_dump_groups *groups, struct rs_datum dump);
void rs_dump_groups_free(struct rs_dump_groups *groups);
/* The group of an entry, which is added if it is new. The address holds until another is. */
struct rs_dump_group *rs_dump_group_of(struct rs_dump_groups *groups, struct rs_datum entry);

/* Works out the rank and makes it a member of its groups. Call it once every entry's group is known. */
void rs_dump_groups_join(struct rs_dump_groups *groups, struct rs_document *document, struct rs_rank *rank);
/* Sets finished_seq from pg_status. */
void rs_dump_groups_take_status(struct rs_dump_groups *groups, struct rs_datum dump, struct rs_rank *rank);

/* Once all dumps are read, drops what tells the pieces of a split group apart where there is only one. */
void rs_settle_group_ids(struct rs_job *job);
