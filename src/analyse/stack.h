/* A Python stack as the records hold it: a line for each frame, innermost first. */
#pragma once

#include "base/common.h"

/* One line of a stack, "FILE:LINE in FUNCTION". A line of any other form is all `function`. */
struct rs_stack_frame {
    const char *text;
    const char *file; /* or NULL */
    int64_t line;     /* or RS_UNKNOWN */
    const char *function;
};

/* Takes the innermost frame off `*stack`, which may be NULL. False if none is left. */
bool rs_stack_pop(const char **stack, struct rs_stack_frame *frame);
bool rs_frame_is_in_library(const struct rs_stack_frame *frame);
/* The stack from its innermost frame outside PyTorch and other libraries; all of it if there is no such frame. */
const char *rs_stack_from_user_code(const char *stack);
