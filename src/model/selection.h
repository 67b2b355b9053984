/* The ranks and the time that the user asked for. A zeroed selection takes everything. */
#pragma once

#include "base/error.h"
#include "base/out.h"
#include "model/rank.h"

#define RS_MAX_RANK_RANGES 128

struct rs_rank_range {
    int32_t first;
    int32_t last;
};

struct rs_selection {
    bool has_since;
    bool has_until;
    int64_t since_ns; /* on the hosts' own clocks; both ends are included */
    int64_t until_ns;
    size_t range_count; /* 0 for all ranks */
    struct rs_rank_range ranges[RS_MAX_RANK_RANGES];
};

/* Takes a list such as "0,4-7". */
bool rs_selection_parse_ranks(struct rs_selection *selection, const char *text, struct rs_error *error);
bool rs_selection_has_rank(const struct rs_selection *selection, int32_t rank);
/* An operation goes by rs_op_time(). One that never finished belongs to all later times too. */
bool rs_selection_has_op(const struct rs_selection *selection, const struct rs_op *op);
/* Removes from a rank what lies outside the selection's time. */
void rs_selection_cut(const struct rs_selection *selection, struct rs_rank *rank);
void rs_selection_cut_records(const struct rs_selection *selection, struct rs_records *records);

/* The ranks in the form that rs_selection_parse_ranks() takes, interned. */
const char *rs_selection_show_ranks(const struct rs_selection *selection);
