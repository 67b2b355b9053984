/* Groups of ranks with the same stack, for people and as JSON. */
#pragma once

#include "analyse/cause/groups.h"
#include "base/json_writer.h"

struct rs_stacks_style {
    bool colour;
    bool is_full;       /* else each run of libraries' frames is folded */
    size_t most_groups; /* 0 for all */
};

void rs_write_stacks_text(struct rs_out *out, const struct rs_stack_groups *groups, struct rs_stacks_style style);
void rs_write_stacks_json(struct rs_out *out, const struct rs_stack_groups *groups);
/* The member "frames", innermost first. */
void rs_json_put_frames(struct rs_json_writer *json, const char *stack);
