/* Reads the stacks of main threads in what `py-spy dump` prints. A process's command line is not kept. */
#pragma once

#include "read/log/kept.h"
#include "read/log/traceback.h"

#define RS_PY_SPY_TITLE_BYTES 64

/* A zeroed one is ready. */
struct rs_py_spy {
    char title[RS_PY_SPY_TITLE_BYTES]; /* the line before, if it is short: a script may have named the rank there */
    size_t title_length;
    bool has_heading;
    int64_t pid; /* these three are from the heading */
    int64_t rank;
    int64_t local_rank;
    bool is_in_stack;
    struct rs_log_capture capture; /* of the stack's first line */
    char stack[2 * RS_LOG_STACK_BYTES];
    size_t length;
};

/* For every line that is no frame and no known message. */
void rs_py_spy_see_line(struct rs_py_spy *spy, struct rs_slice line);
void rs_py_spy_begin_stack(struct rs_py_spy *spy, const struct rs_log_line *record);
/* Gives whether the line is a frame. The first that is not ends the stack, which is then kept. */
bool rs_py_spy_read_frame(struct rs_py_spy *spy, struct rs_slice line, struct rs_kept_lines *kept);
