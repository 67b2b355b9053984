/* Who kept whom waiting: an arrow from each last arriver to each member that waited for it. */
#pragma once

#include "analyse/match.h"

/* Less waiting than this is not drawn. */
#define RS_LEAST_DRAWN_WAIT RS_US

struct rs_arrow {
    uint64_t id;
    struct rs_part from;
    struct rs_part to;
};

typedef RS_VEC(struct rs_arrow) rs_arrow_list;

/* The same arrows twice, in order of the operation at one end and at the other. */
struct rs_arrows {
    rs_arrow_list by_source;
    rs_arrow_list by_target;
    uint64_t last_id;
};

/* Replaces those of the window before. */
void rs_arrows_find(struct rs_arrows *arrows, struct rs_match *match);
void rs_arrows_free(struct rs_arrows *arrows);
