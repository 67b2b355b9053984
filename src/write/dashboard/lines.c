#include "write/dashboard/lines.h"

#include "base/intern.h"
#include "base/text.h"
#include "format/records.h"

struct rs_screen_line *rs_add_line(struct rs_screen_lines *lines, enum rs_tone tone, const char *text)
{
    struct rs_out safe = {0};
    rs_put_printable(&safe, text);
    const char *whole = rs_out_text(&safe);
    size_t length = rs_fitting_length(whole, lines->columns);
    while (length > 0 && whole[length - 1] == ' ') {
        length--;
    }
    struct rs_screen_line *line =
        RS_VEC_PUSH(&lines->all, (struct rs_screen_line){rs_intern_bytes(whole, length), tone});
    rs_out_free(&safe);
    return line;
}

void rs_add_paragraph(struct rs_screen_lines *lines, enum rs_tone tone, const char *text, int most_lines)
{
    for (int line = 0; line < most_lines && *text != '\0'; line++) {
        size_t length = rs_fitting_length(text, lines->columns);
        const char *space = text[length] != '\0' ? memrchr(text, ' ', length + 1) : NULL;
        length = space != NULL ? (size_t)(space - text) : length;
        rs_add_line(lines, tone, rs_intern_bytes(text, length));
        text += length + (space != NULL);
    }
}

const char *rs_show_id(int64_t id, const char *unknown)
{
    return id != RS_UNKNOWN ? rs_intern_format("%lld", (long long)id) : unknown;
}
