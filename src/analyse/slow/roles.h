/*
 * Which ranks do the same work. Sends and receives that take turns make a pipeline, and its stages are roles; ranks
 * that share a communicator within a stage have the same one. A job without a pipeline has one role.
 */
#pragma once

#include "analyse/match.h"

struct rs_role {
    RS_VEC(int32_t) slots; /* ascending */
    bool is_stage;
};

struct rs_roles {
    RS_VEC(struct rs_role) list; /* in pipeline order */
    int32_t *of_slot;
};

void rs_roles_find(struct rs_roles *roles, const struct rs_match *match);
void rs_roles_free(struct rs_roles *roles);
