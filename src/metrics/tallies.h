/* Each rank's totals across the segments of its trace, and across restarts of the command that counts them. */
#pragma once

#include "analyse/vitals.h"
#include "source/source.h"

struct rs_tally {
    uint64_t id;         /* the same in any process that reads this rank */
    int32_t segment;     /* the newest that has been counted from */
    int32_t is_restored; /* the segment will be read again from its start, if it is still there */
    struct rs_totals earlier;
    struct rs_totals current;
    struct rs_last_record last_record;
};

/* A zeroed one is empty. */
struct rs_tallies {
    RS_VEC(struct rs_tally) all;
    struct rs_map places; /* by id */
};

uint64_t rs_tally_id(const struct rs_rank *rank);
/* Adds what was counted in a batch, and gives the id of its rank's tally. */
uint64_t rs_tallies_add(struct rs_tallies *tallies, const struct rs_rank *news, const struct rs_totals *counted);
/* NULL if there is none. */
struct rs_tally *rs_tallies_find(struct rs_tallies *tallies, uint64_t id);
/* Forgets all but the ids that are keys of `wanted`, in `low`. Each of those must have a tally. */
void rs_tallies_keep(struct rs_tallies *tallies, const struct rs_map *wanted);
void rs_tallies_free(struct rs_tallies *tallies);

bool rs_tallies_save(const struct rs_tallies *tallies, const char *path, struct rs_error *error);
/* A file that does not exist holds no tallies. */
bool rs_tallies_restore(struct rs_tallies *tallies, const char *path, struct rs_error *error);
