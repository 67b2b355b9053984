/* Lays out labelled paragraphs in a fixed number of lines, leaving out the least important until they fit. */
#pragma once

#include "base/out.h"
#include "base/vec.h"

struct rs_layout_row {
    const char *label;        /* shown once for a run of rows that share it */
    const char *text;         /* anyone's text */
    const char *label_colour; /* escape sequences, or NULL */
    const char *text_colour;
    int max_lines;
    int expendable; /* the highest goes first, and 0 never */
};

struct rs_text_layout {
    RS_VEC(struct rs_layout_row) rows; /* the first is the headline, which a blank line follows */
    int columns;
    int max_lines;
    bool colour;
};

/* Writes the layout and frees its rows. */
void rs_put_text_layout(struct rs_out *out, struct rs_text_layout *layout);
