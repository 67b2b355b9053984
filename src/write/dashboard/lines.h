/* Lines of text for any kind of terminal. */
#pragma once

#include "base/vec.h"

enum rs_tone {
    RS_TONE_PLAIN,
    RS_TONE_GOOD,
    RS_TONE_DOUBT,
    RS_TONE_BAD,
    RS_TONE_BAR,
    RS_TONES
};

/* Printable and interned. */
struct rs_screen_line {
    const char *text;
    enum rs_tone tone;
    bool is_selected;
};

struct rs_screen_lines {
    int columns;
    RS_VEC(struct rs_screen_line) all;
};

/* Cut to the width. */
struct rs_screen_line *rs_add_line(struct rs_screen_lines *lines, enum rs_tone tone, const char *text);
/* Wrapped at spaces. */
void rs_add_paragraph(struct rs_screen_lines *lines, enum rs_tone tone, const char *text, int most_lines);
/* Interned. `unknown` stands for RS_UNKNOWN. */
const char *rs_show_id(int64_t id, const char *unknown);
