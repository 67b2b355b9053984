/* Training repeats itself, so a rank's own past says what it should have called, and how long it usually waits. */
#pragma once

#include "analyse/hang/snapshot.h"

enum rs_likeness {
    RS_LIKE_IN_SHAPE, /* the same kind, communicator and peer */
    RS_LIKE_EXACTLY,  /* the same size, type and root as well */
};

struct rs_call_period {
    uint32_t period; /* how many calls ago the rank was last at the most similar point; 0 if it never was */
    bool broken;     /* this call follows none of the points that are as similar */
};

/* `position` is an index into the rank's program, or its length. */
struct rs_call_period rs_call_period_at(const struct rs_rank_state *state, uint32_t position,
                                        enum rs_likeness likeness);

/* If the rank's calls repeat but for one that it left out of the last period: that call, one period earlier. */
const struct rs_op *rs_find_skipped_call(const struct rs_rank_state *state);

/* The longest that a call like this one took after warm-up, when it followed the same call; 0 if there was none. */
int64_t rs_usual_duration(const struct rs_rank_state *state, uint32_t position);
/* Likewise, the longest that the rank paused after calls like its last two, before one on `comm` of that kind. */
int64_t rs_usual_pause(const struct rs_rank_state *state, uint32_t comm, uint8_t kind);
