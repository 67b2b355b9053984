/* Decides whose a record is. One stream may hold many ranks, and the same rank again after a restart. */
#pragma once

#include "read/ndjson/record.h"

struct rs_owner {
    struct rs_rank *rank;
    int64_t earlier;  /* the place of the one before it with the same name, or RS_UNKNOWN */
    bool is_declared; /* by a `rank` record */
    int64_t latest_ns;
};

/* A zeroed one is empty. */
struct rs_owners {
    RS_VEC(struct rs_owner) all;
    struct rs_map current;    /* a name to the place of the owner that last spoke under it */
    struct rs_map newest;     /* a name to the place of the last owner made for it */
    struct rs_map first_seqs; /* an owner's series to its first sequence number, and whether it has moved on */
};

/* Adds a rank to the job if the record fits none. NULL once there are too many. */
struct rs_rank *rs_owner_of(struct rs_owners *owners, const struct rs_record *record, struct rs_job *job);
void rs_owners_free(struct rs_owners *owners);
