/* The ranks whose own time exceeds their peers' by more than chance explains. */
#pragma once

#include "analyse/slow/inquiry.h"

struct rs_suspect {
    int32_t slot;
    struct rs_stretch stretch;
    double excess_ns; /* in each block of that, on average */
    bool proven;      /* otherwise it was behind throughout a trace too short to tell */
};

typedef RS_VEC(struct rs_suspect) rs_suspects;

/* Appends them in order of slot. */
void rs_find_suspects(const struct rs_inquiry *inquiry, rs_suspects *suspects);
/* Whether no rank could be suspected, however late it was. */
bool rs_is_too_brief_for_suspects(const struct rs_inquiry *inquiry);
