/* The asking side of format/control.h: puts a request into a trace folder and gathers the answers. */
#pragma once

#include "base/vec.h"
#include "format/control.h"

/* What became of the request at one rank. */
struct rs_rank_answer {
    int32_t rank;
    bool has_answered;
    unsigned details;
    unsigned refused;
};

typedef RS_VEC(struct rs_rank_answer) rs_rank_answers;

/*
 * Fails if no running rank is addressed, or if the job is another user's. The ranks come back ascending.
 * A wait of 0 is replaced by one that suits the job's size.
 */
bool rs_send_control_request(const char *folder, const struct rs_control_request *request, int64_t *wait_ns,
                             rs_rank_answers *ranks, struct rs_error *error);
