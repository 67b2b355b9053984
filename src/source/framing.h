/* Finds where growing JSON text can be cut between records: one a line, pretty-printed, or the items of an array. */
#pragma once

#include "base/common.h"

/* A zeroed one is at the start of a line, outside any record. */
struct rs_framing {
    size_t depth; /* of braces */
    size_t indent;
    size_t record_indent;
    bool is_past_indent;
    bool is_prefixed; /* the line has words outside any record, as a launcher puts there */
    bool in_string;
    bool is_escaped;
};

/* Moves over the next bytes. Gives the last place among them that is outside any record, or NULL. */
const char *rs_framing_advance(struct rs_framing *framing, const char *bytes, size_t length);
