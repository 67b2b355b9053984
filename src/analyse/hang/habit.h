/* Training repeats itself, so a rank's own past says what it should have called next. */
#pragma once

#include "analyse/hang/scene.h"

enum rs_likeness {
    RS_LIKE_IN_SHAPE, /* the same kind, communicator and peer */
    RS_LIKE_EXACTLY,  /* the same size, type and root as well */
};

struct rs_habit {
    uint32_t period; /* how many calls ago the rank was last at the most similar point; 0 if it never was */
    bool broken;     /* what it called this time, it called at no equally similar point */
};

/* `turn` is a place in the actor's program, or the one after its end. */
struct rs_habit rs_habit_at(const struct rs_actor *actor, uint32_t turn, enum rs_likeness likeness);
