/* Reads the stacks of main threads in what `py-spy dump` prints. A process's command line is not kept. */
#pragma once

#include "read/log/kept.h"
#include "read/log/traceback.h"

/* A zeroed one is ready. */
struct rs_py_spy {
    int64_t pid; /* of the latest heading, or 0 */
    int64_t local_rank;
    bool is_in_stack;
    struct rs_log_line record;
    char stack[2 * RS_LOG_STACK_BYTES];
    size_t length;
};

/* For a line that begins with "Process ". */
void rs_py_spy_read_heading(struct rs_py_spy *spy, struct rs_slice line);
void rs_py_spy_begin_stack(struct rs_py_spy *spy, const struct rs_log_line *record);
/* Gives whether the line is a frame. The first that is not ends the stack, which is then kept. */
bool rs_py_spy_read_frame(struct rs_py_spy *spy, struct rs_slice line, struct rs_kept_lines *kept);
