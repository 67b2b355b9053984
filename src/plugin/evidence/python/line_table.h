/* CPython's tables from instructions to lines: one format for 3.9, one for 3.10, and one since. */
#pragma once

#include "base/common.h"

#define RS_CODE_UNIT_BYTES 2

struct rs_line_table {
    const uint8_t *at;
    const uint8_t *end;
    int64_t first_line;
};

/*
 * The line of an instruction, which is counted in code units. One that has no line of its own gets the
 * last before it. RS_NO_LINE if it lies beyond the table. Any bytes are safe to pass.
 */
#define RS_NO_LINE (-1)
int64_t rs_line_of(int python_minor, struct rs_line_table table, int64_t instruction);
