/* Folds the sends and receives that name one parent into a single operation, as the plugin does. */
#pragma once

#include "model/rank.h"

struct rs_comma_member {
    struct rs_rank *rank;
    uint64_t parent;
    uint32_t comm; /* the operation's */
    size_t op;     /* a place in the rank's operations */
};

typedef RS_VEC(struct rs_comma_member) rs_comma_members;

/* A send or receive that is alone in its group stays as it is. Reorders the members. */
void rs_comma_fold_groups(rs_comma_members *members);
