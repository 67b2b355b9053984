/* What a viewer shows when a slice is clicked. The keys are those of the NDJSON records. */
#pragma once

#include "write/timeline/canvas.h"

struct rs_arguments {
    struct rs_argument items[RS_MAX_SLICE_ARGUMENTS];
    size_t count;
};

/* `wait_ns` may be RS_UNKNOWN. */
void rs_arguments_of_op(struct rs_arguments *arguments, const struct rs_rank *rank, const struct rs_op *op,
                        int64_t wait_ns);
void rs_arguments_of_child(struct rs_arguments *arguments, const struct rs_op *parent, const struct rs_child *child);
void rs_arguments_of_record(struct rs_arguments *arguments, const struct rs_kind *kind, const void *record);
