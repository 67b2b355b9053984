/* Training repeats itself, so a rank's own past says what it should have called next. */
#pragma once

#include "analyse/hang/snapshot.h"

enum rs_likeness {
    RS_LIKE_IN_SHAPE, /* the same kind, communicator and peer */
    RS_LIKE_EXACTLY,  /* the same size, type and root as well */
};

struct rs_call_period {
    uint32_t period; /* how many calls ago the rank was last at the most similar point; 0 if it never was */
    bool broken;     /* what it called this time, it called at no equally similar point */
};

/* `turn` is a place in the rank's program, or the one after its end. */
struct rs_call_period rs_call_period_at(const struct rs_rank_state *state, uint32_t position,
                                        enum rs_likeness likeness);
