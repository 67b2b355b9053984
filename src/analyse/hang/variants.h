/* What each member called at the point where a blocked operation is stuck, sorted into variants that agree. */
#pragma once

#include "analyse/hang/blocked_op.h"
#include "analyse/hang/difference.h"

struct rs_caller {
    int32_t slot;
    const struct rs_call *call;
};

struct rs_call_variant {
    RS_VEC(struct rs_caller) callers;
    bool is_mixed; /* it is the last of very many, and takes all the rest */
};

struct rs_variants {
    enum rs_difference difference; /* between the first two variants */
    RS_VEC(struct rs_call_variant) variants;
};

struct rs_variants rs_variants_at(const struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked);
void rs_variants_free(struct rs_variants *calls);

/* A share of an all-to-all on whose size its sender and its receiver disagree. */
struct rs_bad_share {
    int32_t sender; /* global ranks */
    int32_t receiver;
    int64_t sent;
    int64_t expected;
};

typedef RS_VEC(struct rs_bad_share) rs_bad_shares;

rs_bad_shares rs_find_bad_shares(const struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked);

/* Whether its members made different calls, or disagree on a share. */
bool rs_blocked_op_is_mismatched(const struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked);
