/* Which ranks do the same work. Sends and receives that take turns make a pipeline, whose stages are roles. */
#pragma once

#include "analyse/slow/summary.h"

typedef RS_VEC(int32_t) rs_slot_list;

struct rs_roles {
    RS_VEC(rs_slot_list) list; /* the stages in order, and then the ranks outside any, if there are such */
    size_t stages;
    int32_t *of_slot;
};

void rs_roles_find(struct rs_roles *roles, const struct rs_summary *summary);
void rs_roles_free(struct rs_roles *roles);
