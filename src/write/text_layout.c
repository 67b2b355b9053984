#include "write/text_layout.h"

#include "base/colour.h"
#include "base/text.h"

#include <ctype.h>

#define LABEL_COLUMNS 10
#define LABEL_GAP 2
#define HANGING_INDENT 2
#define ELLIPSIS "..."

static bool is_unit(const char *word)
{
    static const char *const units[] = {"ns", "us", "ms", "s", "min", "h", "KiB", "MiB", "GiB", "bytes"};
    size_t length = strcspn(word, " ,.;");
    for (size_t i = 0; i < RS_COUNT_OF(units); i++) {
        if (strlen(units[i]) == length && rs_starts_with(word, units[i])) {
            return true;
        }
    }
    return false;
}

/* "rank 2" and "80 ms" stay whole. */
static bool may_break_at(const char *text, size_t at)
{
    if (text[at] != ' ') {
        return false;
    }
    const char *word = text + at + 1;
    bool begins_number = *word == '#' || (isdigit((unsigned char)*word) && text[at - 1] != ',');
    return !begins_number && !is_unit(word);
}

/* The bytes of the most of `text` that fits `width`, ending at a space where there is one. */
static size_t line_length(const char *text, size_t width)
{
    size_t length = 0;
    size_t last_space = 0;
    for (size_t used = 0; used < width && text[length] != '\0'; used++) {
        length += RS_MAX(rs_utf8_length(text + length), 1);
        last_space = may_break_at(text, length) ? length : last_space;
    }
    return text[length] == '\0' || last_space == 0 ? length : last_space;
}

static void put_coloured(struct rs_out *out, const char *colour, const char *text, size_t length)
{
    rs_put(out, colour != NULL ? colour : "");
    rs_put_bytes(out, text, length);
    rs_put(out, colour != NULL ? RS_PLAIN : "");
}

static void put_row(struct rs_out *out, const struct rs_text_layout *layout, const struct rs_layout_row *row,
                    bool labelled)
{
    size_t indent = RS_MAX(LABEL_COLUMNS, strlen(row->label) + LABEL_GAP);
    struct rs_out printable = {0};
    rs_put_printable(&printable, row->text);
    const char *text = rs_out_text(&printable);
    for (int line = 1; line <= row->max_lines && *text != '\0'; line++) {
        indent += line == 2 && row != layout->rows.items ? HANGING_INDENT : 0;
        size_t width = layout->columns - indent;
        const char *label = labelled && line == 1 ? row->label : "";
        put_coloured(out, layout->colour && *label != '\0' ? row->label_colour : NULL, label, strlen(label));
        rs_printf(out, "%*s", (int)(indent - strlen(label)), "");
        bool cut = line == row->max_lines && rs_text_width(text) > width;
        size_t length = line_length(text, cut ? width - strlen(ELLIPSIS) : width);
        put_coloured(out, layout->colour ? row->text_colour : NULL, text, length);
        rs_put(out, cut ? ELLIPSIS "\n" : "\n");
        text += length + strspn(text + length, " ");
    }
    rs_out_free(&printable);
}

static void put_rows(struct rs_out *out, const struct rs_text_layout *layout)
{
    const struct rs_layout_row *rows = layout->rows.items;
    for (size_t i = 0; i < layout->rows.count; i++) {
        rs_put(out, i == 1 ? "\n" : "");
        put_row(out, layout, &rows[i], i == 0 || strcmp(rows[i].label, rows[i - 1].label) != 0);
    }
}

static bool fits(const struct rs_text_layout *layout)
{
    struct rs_out trial = {0};
    put_rows(&trial, layout);
    int lines = 0;
    for (size_t i = 0; i < trial.length; i++) {
        lines += trial.data[i] == '\n';
    }
    rs_out_free(&trial);
    return lines <= layout->max_lines;
}

static bool drop_a_row(struct rs_text_layout *layout)
{
    struct rs_layout_row *least = layout->rows.items;
    RS_VEC_FOR (row, &layout->rows) {
        least = row->expendable >= least->expendable ? row : least;
    }
    if (least->expendable == 0) {
        return false;
    }
    memmove(least, least + 1, (size_t)(RS_VEC_LAST(&layout->rows) - least) * sizeof *least);
    layout->rows.count--;
    return true;
}

void rs_put_text_layout(struct rs_out *out, struct rs_text_layout *layout)
{
    while (!fits(layout) && drop_a_row(layout)) {
    }
    put_rows(out, layout);
    RS_VEC_FREE(&layout->rows);
}
