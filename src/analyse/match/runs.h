/*
 * The first pass of a match, over some of the ranks. It finds each member's track, and copies the little that the
 * second pass needs, since a window's operations do not fit in the cache.
 */
#pragma once

#include "analyse/match.h"

/* Members of one rank whose links and sequence numbers both follow one another, on one track. */
struct rs_member_run {
    int64_t first_seq;
    uint32_t first_link; /* a place in the match's storage */
    uint32_t count;
    uint32_t track; /* a place in the list beside it */
    int32_t slot;
};

struct rs_member_runs {
    RS_VEC(struct rs_track) tracks;
    RS_VEC(struct rs_member_run) runs;
    rs_unsynced_members unsynced; /* with links in place of instances */
    int64_t unjoined;
};

/* Also puts each member's duration, or RS_UNKNOWN, at its link's place in `durations`. */
struct rs_member_runs rs_find_member_runs(struct rs_match *match, int32_t first_slot, int32_t end_slot,
                                          int64_t *durations);
