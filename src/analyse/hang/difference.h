/* How two members' calls of one collective can fail to agree. What either does not know is no difference. */
#pragma once

#include "format/records.h"

enum rs_difference {
    RS_DIFFERENCE_NONE,
    RS_DIFFERENCE_OPERATION,
    RS_DIFFERENCE_TYPE,
    RS_DIFFERENCE_SIZE,
    RS_DIFFERENCE_ROOT,
};

/* In the other kinds, members may rightly pass different amounts. */
static inline bool rs_kind_has_one_size(uint8_t kind)
{
    return kind == RS_OP_ALL_REDUCE || kind == RS_OP_ALL_GATHER || kind == RS_OP_REDUCE_SCATTER ||
           kind == RS_OP_BROADCAST || kind == RS_OP_REDUCE;
}

static inline bool rs_known_to_differ(int64_t a, int64_t b, int64_t unknown)
{
    return a != b && a != unknown && b != unknown;
}

static inline enum rs_difference rs_collectives_differ(const struct rs_op *a, const struct rs_op *b)
{
    if (rs_known_to_differ(a->kind, b->kind, RS_OP_UNKNOWN)) {
        return RS_DIFFERENCE_OPERATION;
    }
    if (rs_kind_has_one_size(a->kind) && rs_known_to_differ(a->dtype, b->dtype, RS_DTYPE_UNKNOWN)) {
        return RS_DIFFERENCE_TYPE;
    }
    if (rs_kind_has_one_size(a->kind) && rs_known_to_differ(a->bytes, b->bytes, RS_UNKNOWN)) {
        return RS_DIFFERENCE_SIZE;
    }
    bool roots_differ = rs_kind_has_root(a->kind) && rs_known_to_differ(a->root, b->root, RS_UNKNOWN);
    return roots_differ ? RS_DIFFERENCE_ROOT : RS_DIFFERENCE_NONE;
}
